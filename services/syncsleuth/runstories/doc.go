// Package runstories holds only tests. They take runs of each engine through the watcher's translator and the
// analyzer's merge, which may not import each other, and check every notification that comes out.
package runstories
