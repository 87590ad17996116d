package workspace

import "github.com/rondo/rondo/internal/disk"

func bootID() string { return disk.Text("/proc/sys/kernel/random/boot_id") }
