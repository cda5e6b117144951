package seen

import (
	"crypto/sha256"
	"runtime"
	"sync"
	"weak"

	"github.com/swarmvitals/swarmvitals/health/announce"
)

// decoded has a weak pointer to each announcement that some Span still holds, by the hash of its record.
var decoded sync.Map

// Decode is announce.ParseServer, but does not decode a record again whose announcement is still in use.
// Nobody may change the result.
func Decode(value []byte) (*announce.Server, error) {
	hash := sha256.Sum256(value)
	if entry, ok := decoded.Load(hash); ok {
		if info := entry.(weak.Pointer[announce.Server]).Value(); info != nil {
			return info, nil
		}
	}
	info, err := announce.ParseServer(value)
	if err != nil {
		return nil, err
	}
	entry := weak.Make(info)
	decoded.Store(hash, entry)
	runtime.AddCleanup(info, func(hash [sha256.Size]byte) { decoded.CompareAndDelete(hash, entry) }, hash)
	return info, nil
}
