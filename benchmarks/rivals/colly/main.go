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
	var seen, linksOf sync.Map

	c := colly.NewCollector(colly.Async(), colly.ParseHTTPErrorResponse(), colly.AllowURLRevisit())
	c.IgnoreRobotsTxt = false
	c.DisableCookies()
	c.WithTransport(&http.Transport{MaxIdleConnsPerHost: connections})
	c.OnHTML("a[href]", func(e *colly.HTMLElement) {
		href, _, _ := strings.Cut(e.Attr("href"), "#")
		if href == "" {
			return
		}
		link, from := e.Request.AbsoluteURL(href), e.Request.URL
		if !manuals && strings.HasPrefix(link, "http") {
			links, known := linksOf.Load(e.Request.ID)
			if !known {
				links = map[string]bool{}
				linksOf.Store(e.Request.ID, links)
			}
			links.(map[string]bool)[link] = true
		}
		if (manuals || from.Path == "/") && strings.HasPrefix(link, from.Scheme+"://"+from.Host+"/") {
			if _, known := seen.LoadOrStore(link, true); !known {
				c.Visit(link)
			}
		}
	})
	c.OnScraped(func(r *colly.Response) {
		result := page{URL: r.Request.URL.String(), Status: r.StatusCode, Body: string(r.Body)}
		if links, known := linksOf.LoadAndDelete(r.Request.ID); known {
			for link := range links.(map[string]bool) {
				result.Links = append(result.Links, link)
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
