package dashboard

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"sync"

	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

//go:embed static
var staticFiles embed.FS

// assetSet is the static files by name. Its version changes whenever one of them does.
type assetSet struct {
	files   map[string]*httpx.Body
	version string
}

var assets = sync.OnceValue(func() assetSet {
	set, sum := assetSet{files: map[string]*httpx.Body{}}, sha256.New()
	for _, file := range [][2]string{
		{"app.js", "text/javascript; charset=utf-8"}, {"style.css", "text/css; charset=utf-8"}, {"favicon.svg", httpx.TypeSVG},
	} {
		content, err := staticFiles.ReadFile("static/" + file[0])
		if err != nil {
			panic(err)
		}
		set.files[file[0]] = httpx.NewBody(file[1], content)
		sum.Write(content)
	}
	set.version = hex.EncodeToString(sum.Sum(nil)[:5])
	return set
})

func getAsset(v visit) error {
	file := assets().files[v.r.PathValue("name")]
	if file == nil {
		return noSuchPage(v)
	}
	if v.param("v") == assets().version {
		v.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	file.ServeHTTP(v.w, v.r)
	return nil
}
