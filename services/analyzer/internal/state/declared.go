package state

import (
	"iter"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// Declared yields the objects that Git declares for the Application, in its destination cluster.
func (a *Application) Declared() iter.Seq[*v1.ObjectRef] {
	return a.DeclaredKinds(func(string, string) bool { return true })
}

// DeclaredKinds is Declared for some kinds only. It costs nothing for an object of another kind.
func (a *Application) DeclaredKinds(wanted func(group, kind string) bool) iter.Seq[*v1.ObjectRef] {
	return func(yield func(*v1.ObjectRef) bool) {
		a.declarationsOf(wanted, func(declared declaration) bool { return yield(declared.ref()) })
	}
}
