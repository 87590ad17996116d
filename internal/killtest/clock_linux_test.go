package killtest

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

// Linux has one wall clock for all namespaces, and Go does not read it through libc, so libfaketime
// is no help. But each process reads it through its own mapping of the vDSO, which its parent may
// change as a debugger does. Those functions then make the system call, and add an offset.
const canShiftClocks = runtime.GOARCH == "amd64"

// Each of these ends with "add qword [pointer],", which the offset in seconds and "ret" follow.
var shiftedClocks = map[string]string{
	// mov eax, 228; syscall; test edi, edi; jnz ret (unless it is CLOCK_REALTIME); add [rsi],
	"__vdso_clock_gettime": "\xb8\xe4\x00\x00\x00\x0f\x05\x85\xff\x75\x07\x48\x81\x06",
	// mov eax, 96; syscall; test rdi, rdi; jz ret; add [rdi],
	"__vdso_gettimeofday": "\xb8\x60\x00\x00\x00\x0f\x05\x48\x85\xff\x74\x07\x48\x81\x07",
}

// shiftClock sets how far the service's wall clock is off, for this life. It reports whether there was a process.
func (v *service) shiftClock(offset time.Duration) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.alive() && shiftClock(v.process.Pid(), offset) == nil
}

func shiftClock(pid int, offset time.Duration) error {
	// This comes first: if the process then executes another program, the file is of no more use.
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer memory.Close()
	start, end, err := findVDSO(pid)
	if err != nil {
		return err
	}
	image, err := io.ReadAll(io.NewSectionReader(memory, start, end-start))
	if err != nil {
		return err
	}
	library, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return err
	}
	symbols, err := library.DynamicSymbols()
	for _, symbol := range symbols {
		if code := shiftedClocks[symbol.Name]; code != "" {
			end -= 32 // The new code goes into the padding at the end.
			entry := start + int64(symbol.Value)
			body := append(binary.LittleEndian.AppendUint32([]byte(code), uint32(int32(offset/time.Second))), 0xc3)
			if _, err := memory.WriteAt(body, end); err != nil {
				return err
			}
			if _, err := memory.WriteAt(binary.LittleEndian.AppendUint32([]byte{0xe9}, uint32(end-entry-5)), entry); err != nil { // jmp
				return err
			}
		}
	}
	return err
}

func findVDSO(pid int) (start, end int64, err error) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	lines := strings.Split(string(maps), "\n")
	at := slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, "[vdso]") })
	if at < 0 {
		return 0, 0, errors.Join(errors.New("the process has no vDSO"), err)
	}
	_, err = fmt.Sscanf(lines[at], "%x-%x", &start, &end)
	return start, end, err
}
