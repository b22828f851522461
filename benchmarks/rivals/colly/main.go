// Colly, tuned: `colly manuals|real SEED...`
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/gocolly/colly/v2"
)

type page struct {
	URL    string   `json:"url"`
	Status int      `json:"status"`
	Body   string   `json:"body"`
	Links  []string `json:"links,omitempty"`
}

func main() {
	manuals, seeds := os.Args[1] == "manuals", os.Args[2:]
	connections := 1
	if manuals {
		connections = 8
	}
	file, err := os.Create("pages.jsonl")
	if err != nil {
		log.Fatal(err)
	}
	out := bufio.NewWriterSize(file, 1<<20)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	var writing sync.Mutex
	var seen, hrefsOf sync.Map

	c := colly.NewCollector(colly.Async(), colly.ParseHTTPErrorResponse(), colly.AllowURLRevisit())
	c.IgnoreRobotsTxt = false
	c.DisableCookies()
	c.WithTransport(&http.Transport{MaxIdleConnsPerHost: connections})
	c.OnHTML("a[href]", func(e *colly.HTMLElement) {
		hrefs, known := hrefsOf.Load(e.Request.ID)
		if !known {
			hrefs = map[string]bool{}
			hrefsOf.Store(e.Request.ID, hrefs)
		}
		if href, _, _ := strings.Cut(e.Attr("href"), "#"); href != "" {
			hrefs.(map[string]bool)[href] = true
		}
	})
	c.OnScraped(func(r *colly.Response) {
		from := r.Request.URL
		result := page{URL: from.String(), Status: r.StatusCode, Body: string(r.Body)}
		stored, _ := hrefsOf.LoadAndDelete(r.Request.ID)
		hrefs, _ := stored.(map[string]bool)
		for href := range hrefs {
			link := r.Request.AbsoluteURL(href)
			if !manuals && strings.HasPrefix(link, "http") {
				result.Links = append(result.Links, link)
			}
			if (manuals || from.Path == "/") && strings.HasPrefix(link, from.Scheme+"://"+from.Host+"/") {
				if _, known := seen.LoadOrStore(link, true); !known {
					c.Visit(link)
				}
			}
		}
		writing.Lock()
		defer writing.Unlock()
		if err := encoder.Encode(result); err != nil {
			log.Fatal(err)
		}
	})
	for _, seed := range seeds {
		parsed, _ := url.Parse(seed)
		c.Limit(&colly.LimitRule{DomainGlob: parsed.Host, Parallelism: connections})
		seen.Store(seed, true)
	}
	for _, seed := range seeds {
		c.Visit(seed)
	}
	c.Wait()
	out.Flush()
	fmt.Println("done")
}
