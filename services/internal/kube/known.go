package kube

import (
	"strings"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

// knownObjects is all that a reflector keeps of its objects, by the hash of each UID. There is an entry for every pod,
// so it is one short string: the resourceVersion, the UID, the namespace and the name.
type knownObjects map[[event.PresenceSize]byte]string

const fieldSeparator = "\x00"

func (k knownObjects) add(m *observe.Meta) {
	k[event.Presence(m.UID)] = strings.Join([]string{m.ResourceVersion, m.UID, m.Namespace, m.Name}, fieldSeparator)
}

func (k knownObjects) remove(uid string) { delete(k, event.Presence(uid)) }

// version returns an object's resourceVersion.
func (k knownObjects) version(uid string) (version string, known bool) {
	version, _, known = strings.Cut(k[event.Presence(uid)], fieldSeparator)
	return version, known
}

// missingFrom returns the UID, namespace and name of each object that the other lacks, in no order.
func (k knownObjects) missingFrom(other knownObjects) (missing []*observe.Meta) {
	for hash, object := range k {
		if _, kept := other[hash]; !kept {
			fields := strings.Split(object, fieldSeparator)
			missing = append(missing, &observe.Meta{UID: fields[1], Namespace: fields[2], Name: fields[3]})
		}
	}
	return missing
}
