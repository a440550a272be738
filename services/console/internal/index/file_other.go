//go:build !linux

package index

func (f *file) release() {}
