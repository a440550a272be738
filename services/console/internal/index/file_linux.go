package index

import (
	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// release unmaps the pages that were read. They stay in the kernel's cache, but no longer count as the process's own,
// which would else grow to the size of the file.
func (f *file) release() {
	// The mapping does not move while a transaction is open.
	_ = f.View(func(tx *bolt.Tx) error {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, f.Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
		return nil
	})
}
