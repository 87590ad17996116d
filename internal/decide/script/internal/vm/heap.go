package vm

import (
	"fmt"

	"modernc.org/libc"
	lib "modernc.org/libquickjs"
)

const (
	// headroom lets a script that has run out of memory reach the next poll,
	// which finds its line.
	headroom = 16 << 20
	// copying multiplies the memory limit while a value crosses to or from the
	// host, when it is there as text too.
	copying = 4
	// Padding under this many bytes is not worth an entry.
	leastPadding = 4 << 10
)

// A heap holds a script to its memory limit.
type heap struct {
	system lib.TJSMallocFunctions
	memory int
	copies int // under way

	// The allocator rounds a block up to a power of two, and the engine counts
	// all of that. The script is charged only for what it asked for.
	padding map[uintptr]uint64
	padded  uint64
}

func wide(n lib.Tsize_t) uint64 { return uint64(n) } //nolint:unconvert // It is narrower on 32-bit systems.

func (h *heap) sizeOf(tls *libc.TLS, block uintptr) uint64 {
	if block == 0 {
		return 0
	}
	return wide(functionAt[func(*libc.TLS, uintptr) lib.Tsize_t](h.system.Fjs_malloc_usable_size)(tls, block))
}

func allocate(tls *libc.TLS, state uintptr, size lib.Tsize_t) uintptr {
	return reallocate(tls, state, 0, size)
}

func free(tls *libc.TLS, state, block uintptr) { reallocate(tls, state, block, 0) }

func reallocate(tls *libc.TLS, state, block uintptr, size lib.Tsize_t) uintptr {
	counts := at[lib.TJSMallocState](state)
	g := guardOf(counts.Fopaque)
	if size > 0 && !g.allows(wide(counts.Fmalloc_size)-g.padded, g.sizeOf(tls, block)-g.padding[block], wide(size)) {
		return 0
	}
	moved := functionAt[func(*libc.TLS, uintptr, uintptr, lib.Tsize_t) uintptr](g.system.Fjs_realloc)(tls, state, block, size)
	if moved == 0 && size > 0 {
		g.outOfMemory()
		return 0
	}
	g.padded -= g.padding[block]
	delete(g.padding, block)
	if usable := g.sizeOf(tls, moved); usable >= wide(size)+leastPadding {
		if g.padding == nil {
			g.padding = map[uintptr]uint64{}
		}
		g.padding[moved] = usable - wide(size)
		g.padded += g.padding[moved]
	}
	return moved
}

// allows reports whether a block may go from one size to another.
func (g *guard) allows(used, from, to uint64) bool {
	limit := uint64(g.memory)
	if g.copies > 0 {
		limit *= copying
	}
	if to <= from || used+to-from <= limit {
		return true
	}
	if g.outOfMemory(); !g.stopped.Load() {
		at[lib.TJSContext](g.context).Finterrupt_counter = 0
	}
	return used+to-from <= limit+headroom
}

func (g *guard) outOfMemory() {
	g.stop(fmt.Sprintf("its memory is over the limit of %d MiB", g.memory>>20))
}
