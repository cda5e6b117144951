// Package ask answers questions on a Report: what if servers stop or move, what a volunteer should host, and how a client should connect.
// It does no I/O.
package ask
