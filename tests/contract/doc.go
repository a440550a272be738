// Package contract holds the documents that describe syncsleuth's events to the code that sends them.
package contract
