package pipelines

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/plan"
)

const generatedNote = "<!-- Generated from the declarations in the code. To update: go test ./pipelines -update -->\n\n"

// The introductions of the reference pages.
const (
	aboutSteps = "Each is one entry of a [pipeline's](file.md#pipelines) `steps`. " +
		"[Time](time.md) explains the clock, late events and flushes."
	aboutSources    = "Each entry of [`sources`](file.md#sources) has one of these keys, and a `to`."
	aboutSinks      = "Each entry of [`sinks`](file.md#sinks) has one of these keys, and a `from`."
	aboutFunctions  = "Any expression can call these, and the built-in functions of [expr](https://expr-lang.org)."
	aboutAggregates = "The expressions of an [`aggregate`](steps.md#aggregate) step can call these."
)

//go:embed reference.md
var fileRules string

// Reference gives the manual's reference pages for these parts, as Markdown by file name.
func Reference(parts []flow.Part) map[string]string {
	c := newCatalog(parts)
	return map[string]string{
		"file.md":       generatedNote + c.filePage(),
		"steps.md":      partsPage("Steps", aboutSteps, "yaml", c.steps.articles()),
		"sources.md":    partsPage("Sources", aboutSources, "yaml", c.sources.articles()),
		"sinks.md":      partsPage("Sinks", aboutSinks, "yaml", c.sinks.articles()),
		"functions.md":  partsPage("Functions", aboutFunctions, "", functionArticles(c.functions)),
		"aggregates.md": partsPage("Aggregates", aboutAggregates, "", functionArticles(c.aggregates)),
	}
}

func (c *catalog) filePage() string {
	var page strings.Builder
	page.WriteString("# The Weir file\n\nOne YAML file describes one namespace. Every section is optional. " +
		"[Steps](steps.md), [sources](sources.md), [sinks](sinks.md),\n" +
		"[functions](functions.md) and [aggregates](aggregates.md) have their own pages, " +
		"and the [rules for writing values](#values) follow the sections.\n\n")
	for _, section := range c.file.Keys() {
		shape, doc := c.file.Field(section)
		fmt.Fprintf(&page, "## %s\n\n%s\n\n%s", section, doc, shape.Markdown())
	}
	fmt.Fprintf(&page, fileRules, plan.MaxTopicName, maxPartName)
	return page.String()
}

// article is one part on a reference page.
type article struct {
	flow.Spec
	settings string
}

func (k kinds[Context, Product]) articles() (articles []article) {
	for _, kind := range k {
		articles = append(articles, article{kind.Spec, kind.shape.Markdown()})
	}
	return articles
}

func functionArticles[F flow.Part](functions []F) (articles []article) {
	for _, f := range functions {
		articles = append(articles, article{Spec: f.Describe()})
	}
	return articles
}

var firstSentence = regexp.MustCompile(`(?s)^.*?(\.\s|$)`)

func partsPage(title, introduction, language string, articles []article) string {
	slices.SortFunc(articles, func(a, b article) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	var page strings.Builder
	fmt.Fprintf(&page, "%s# %s\n\n%s\n\n| Name | Summary |\n|---|---|\n", generatedNote, title, introduction)
	for _, a := range articles {
		summary := strings.Join(strings.Fields(firstSentence.FindString(a.Doc)), " ")
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", a.Name, strings.ToLower(a.Name), strings.ReplaceAll(summary, "|", `\|`))
	}
	for _, a := range articles {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n%s", a.Name, strings.TrimSpace(a.Doc), a.settings)
		if a.Example != "" {
			fmt.Fprintf(&page, "```%s\n%s\n```\n", language, strings.Trim(a.Example, "\n"))
		}
	}
	return page.String()
}
