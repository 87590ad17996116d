package vm

import (
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/libquickjs"
	"modernc.org/quickjs"
)

// This file and heap.go are all that reach below package quickjs, to the engine's C
// interface. The engine's own limits throw errors that a script can catch, its
// wrapper cannot name a source file, and neither reports a rejection that
// nothing handles. Limits on the helper process cannot stand in: it runs many
// scripts, so they could name neither the script nor its line.

const (
	// maxDepth is in the engine's stack slots, about one per call. The engine's
	// own limit is set higher, so that poll comes first.
	maxDepth = 10_000
	// pollEvery is how many calls and jumps lie between two polls.
	pollEvery = 100
)

// A guard stops a script for good when it passes a limit.
type guard struct {
	fault atomic.Pointer[string]

	vm      *quickjs.VM
	context uintptr
	tls     *libc.TLS
	heap

	stack, rejection lib.TJSValue
	connected        bool
	stopped          atomic.Bool // once a poll has seen the fault
	trace            string      // the stack at which it was stopped
}

// guards finds a guard from the engine's callbacks, by context.
var guards sync.Map

func guardOf(context uintptr) *guard {
	g, _ := guards.Load(context)
	return g.(*guard)
}

func at[T any](address uintptr) *T { return (*T)(unsafe.Add(nil, address)) }

// pointerTo and functionAt convert between a top-level Go function and a C
// function pointer, as the translated engine does.
func pointerTo[F any](f F) uintptr        { return *(*uintptr)(unsafe.Pointer(&f)) }
func functionAt[F any](address uintptr) F { return *(*F)(unsafe.Pointer(&address)) }

// stop may be called from any goroutine. The first cause stays.
func (g *guard) stop(cause string) { g.fault.CompareAndSwap(nil, &cause) }

func (g *guard) stopping() bool { return g.fault.Load() != nil }

func (g *guard) attach(vm *quickjs.VM, memory int) {
	g.vm, g.memory, g.tls = vm, memory, libc.NewTLS()
	g.context = uintptr(reflect.ValueOf(vm).Elem().FieldByName("cContext").Uint())
	guards.Store(g.context, g)
	vm.SetMaxStackSize(maxDepth + 20*pollEvery)
	runtime := lib.XJS_GetRuntime(g.tls, g.context)
	lib.XJS_SetInterruptHandler(g.tls, runtime, pointerTo(poll), g.context)
	allocator := &at[lib.TJSRuntime](runtime).Fmalloc_ctx
	g.system, allocator.Fmalloc_state.Fopaque = allocator.Fmf, g.context
	allocator.Fmf.Fjs_malloc, allocator.Fmf.Fjs_realloc, allocator.Fmf.Fjs_free = pointerTo(allocate), pointerTo(reallocate), pointerTo(free)
}

// detach must come before the VM is closed.
func (g *guard) detach() {
	runtime := lib.XJS_GetRuntime(g.tls, g.context)
	lib.XJS_SetInterruptHandler(g.tls, runtime, 0, 0)
	lib.XJS_SetHostPromiseRejectionTracker(g.tls, runtime, 0, 0)
	at[lib.TJSRuntime](runtime).Fmalloc_ctx.Fmf = g.system
	if g.connected {
		lib.XFreeValue(g.tls, g.context, g.stack)
		lib.XFreeValue(g.tls, g.context, g.rejection)
	}
	guards.Delete(g.context)
	g.tls.Close()
}

func poll(tls *libc.TLS, _, context uintptr) int32 {
	g := guardOf(context)
	if tls.StackSlots() > maxDepth {
		g.stop(tooDeep)
	}
	if !g.stopping() {
		at[lib.TJSContext](context).Finterrupt_counter = pollEvery
		return 0
	}
	if !g.stopped.Swap(true) && g.connected {
		g.trace = g.readStack(tls)
	}
	// An async function turns the interrupt into a rejection, so its caller must
	// be interrupted too, at once.
	at[lib.TJSContext](context).Finterrupt_counter = 0
	g.vm.Interrupt()
	return 1
}

var tooDeep = fmt.Sprintf("stack overflow: the depth of its recursion is over the limit of %d calls", maxDepth)

// connect takes two functions that the prelude has left as globals. The first
// returns the stack. The second is called with a promise and its reason when it
// is rejected with no handler, and with the promise alone if it gets one later.
func (g *guard) connect(stack, rejection string) {
	global := lib.XJS_GetGlobalObject(g.tls, g.context)
	defer lib.XFreeValue(g.tls, g.context, global)
	get := func(name string) lib.TJSValue {
		cName := g.cString(name)
		defer libc.Xfree(g.tls, cName)
		return lib.XJS_GetPropertyStr(g.tls, g.context, global, cName)
	}
	g.stack, g.rejection, g.connected = get(stack), get(rejection), true
	lib.XJS_SetHostPromiseRejectionTracker(g.tls, lib.XJS_GetRuntime(g.tls, g.context), pointerTo(rejected), 0)
}

func (g *guard) readStack(tls *libc.TLS) string {
	g.copies++
	defer func() { g.copies-- }()
	stack := lib.XJS_Call(tls, g.context, g.stack, g.stack, 0, 0)
	defer lib.XFreeValue(tls, g.context, stack)
	text := lib.XJS_ToCStringLen2(tls, g.context, 0, stack, 0)
	if text == 0 {
		return ""
	}
	defer lib.XJS_FreeCString(tls, g.context, text)
	return libc.GoString(text)
}

func rejected(tls *libc.TLS, context uintptr, promise, reason lib.TJSValue, handled int32, _ uintptr) {
	g := guardOf(context)
	if g.stopping() {
		return
	}
	const size = int(unsafe.Sizeof([2]lib.TJSValue{}))
	argv := tls.Alloc(size)
	defer tls.Free(size)
	*at[[2]lib.TJSValue](argv) = [2]lib.TJSValue{promise, reason}
	lib.XFreeValue(tls, context, lib.XJS_Call(tls, context, g.rejection, promise, 2-min(handled, 1), argv))
}

// compile returns bytecode whose stack frames carry the given file name.
func (g *guard) compile(file, source string) ([]byte, error) {
	cFile, cSource := g.cString(file), g.cString(source)
	defer libc.Xfree(g.tls, cFile)
	defer libc.Xfree(g.tls, cSource)
	length := g.tls.Alloc(8)
	defer g.tls.Free(8)

	lib.XFreeValue(g.tls, g.context, lib.XJS_GetException(g.tls, g.context))
	code := lib.XJS_Eval(g.tls, g.context, cSource, lib.Tsize_t(len(source)), cFile, lib.MJS_EVAL_FLAG_COMPILE_ONLY)
	defer lib.XFreeValue(g.tls, g.context, code)
	if lib.XJS_HasException(g.tls, g.context) == 0 {
		if data := lib.XJS_WriteObject(g.tls, g.context, length, code, lib.MJS_WRITE_OBJ_BYTECODE); data != 0 {
			defer lib.Xjs_free(g.tls, g.context, data)
			return append([]byte(nil), libc.GoBytes(data, int(*at[lib.Tsize_t](length)))...), nil
		}
	}
	return g.vm.Compile(source, quickjs.EvalGlobal) // It fails too, and can say why.
}

func (g *guard) cString(s string) uintptr {
	p, err := libc.CString(s)
	if err != nil {
		panic(err) // The process is out of memory.
	}
	return p
}
