// Package fixes stages an incident for each cause on a real cluster, and applies the fix as the finding prints it.
//
// The scenarios run under the build tag fixes. Without it, a test checks that no cause lacks one.
package fixes
