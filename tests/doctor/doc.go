// Package doctor runs `syncsleuth doctor` against a real API server. Its tests have the tag e2e.
package doctor
