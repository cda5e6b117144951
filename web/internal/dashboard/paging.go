package dashboard

import (
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

const maxPage = 1_000_000

var pageParam = httpx.Param{Name: "page"}

// paging reads pageParam for a list that shows size items at a time.
func (v visit) paging(size int) (templates.Paging, error) {
	page, err := httpx.QueryInt(v.r, pageParam.Name, 1, maxPage, 1)
	return templates.Paging{Page: page, Size: size}, err
}

// pageOf returns the items on the chosen page, and notes how many there are in all.
func pageOf[T any](items []T, paging *templates.Paging) []T {
	paging.Total = len(items)
	start := min(len(items), (paging.Page-1)*paging.Size)
	return firstOf(items[start:], paging.Size)
}

func firstOf[T any](items []T, most int) []T { return items[:min(len(items), most)] }
