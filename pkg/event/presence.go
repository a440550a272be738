package event

import "hash/fnv"

// PresenceSize is the number of bytes that each object takes in Snapshot.present.
const PresenceSize = 8

// Presence is how Snapshot.present lists a UID: its 64-bit FNV-1a hash, big-endian.
func Presence(uid string) [PresenceSize]byte {
	h := fnv.New64a()
	h.Write([]byte(uid))
	return [PresenceSize]byte(h.Sum(nil))
}
