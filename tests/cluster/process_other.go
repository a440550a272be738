//go:build !linux

package cluster

import "syscall"

// Only Linux can tie a child's life to its parent's. Elsewhere a test that crashes leaves its cluster running.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
