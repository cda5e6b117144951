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
	for _, file := range []struct {
		contentType string
		// parts are served as one file, under the name of the first.
		parts []string
	}{
		{"text/javascript; charset=utf-8", []string{"app.js", "merge.js", "live.js", "ages.js", "pins.js", "in_place.js", "answers.js", "buttons.js", "sign_in.js", "start.js"}},
		{"text/css; charset=utf-8", []string{"style.css", "network.css"}},
		{httpx.TypeSVG, []string{"favicon.svg"}},
	} {
		var content []byte
		for _, name := range file.parts {
			part, err := staticFiles.ReadFile("static/" + name)
			if err != nil {
				panic(err)
			}
			content = append(content, part...)
		}
		set.files[file.parts[0]] = httpx.NewBody(file.contentType, content)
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
