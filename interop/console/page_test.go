// Package console_test goes through the web console in headless Chromium, against the real binary.
package console_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/interop/internal/harness"
)

// page is a tab on a hub's console. Its test fails on any exception, and on anything that the security policy blocks.
type page struct {
	*hub
	ctx context.Context
}

func (h *hub) open(route string) *page {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(harness.Need(h.T, "chromium")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	p := &page{h, ctx}
	var listening sync.WaitGroup
	h.Cleanup(func() { closeTab(); release(); listening.Wait() })
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Type == "error" && message.Source != "network" {
				h.Errorf("the page reports: %s (%s:%d)", message.Text, message.URL, message.Line+1)
			}
		}
	})
	p.resize(1280, 800)
	p.do(chromedp.Navigate(h.url + "/#/" + route))
	return p
}

func (p *page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	harness.Must(p.T, chromedp.Do(p.ctx, actions...))
}

func (p *page) resize(width, height int64) { p.do(chromedp.EmulateViewport(width, height)) }

func (p *page) prefer(scheme string) {
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	harness.Must(p.T, err)
}

// call runs a JavaScript function in the page.
func call[T any](p *page, function string, args ...any) (T, error) {
	encoded, _ := json.Marshal(append([]any{}, args...))
	return chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, encoded), chromedp.EvalAwaitPromise))
}

// until waits for a function to give true.
func (p *page) until(function string, args ...any) {
	p.Helper()
	harness.Eventually(p.T, func() error {
		holds, err := call[bool](p, function, args...)
		if err == nil && !holds {
			text, _ := call[string](p, `() => document.body.innerText`)
			err = fmt.Errorf("%s of %q is false on this page:\n%.3000s", function, args, text)
		}
		return err
	})
}

// in selects the card of this title.
func in(title string) string { return fmt.Sprintf("section[aria-label=%q]", title) }

// sees waits until the visible text of what selector finds, with single spaces, matches pattern.
func (p *page) sees(selector, pattern string) {
	p.Helper()
	harness.Eventually(p.T, func() error {
		text, err := call[string](p, `s => [...document.querySelectorAll(s)].map(e => e.innerText).join(' ').replace(/\s+/g, ' ').trim()`, selector)
		if err == nil && !regexp.MustCompile(pattern).MatchString(text) {
			all, _ := call[string](p, `() => document.body.innerText`)
			err = fmt.Errorf("%s shows %.1000q, not %s, on this page:\n%.2000s", selector, text, pattern, all)
		}
		return err
	})
}

func (p *page) counts(selector string, want int) {
	p.Helper()
	p.until(`(s, n) => document.querySelectorAll(s).length === n`, selector, want)
}

// press focuses the first control under selector that has this text, and presses Enter: all is done by keyboard.
func (p *page) press(selector, text string) {
	p.Helper()
	p.until(`(s, text) => {
		const control = [...document.querySelectorAll(s + ' :is(a, button, summary)')].find(e => e.innerText.includes(text) || e.ariaLabel?.includes(text));
		control?.focus();
		return document.activeElement === control;
	}`, selector, text)
	p.do(chromedp.KeyEvent("\r"))
}

// fill replaces the text of the field of this name. It waits out a list that the field is about to replace.
func (p *page) fill(name, text string) {
	p.Helper()
	p.until(`name => {
		const field = document.querySelector('dialog [name=' + name + ']') ?? document.getElementsByName(name)[0];
		field?.focus();
		field?.select?.();
		return document.activeElement === field && !field.matches('select');
	}`, name)
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	harness.Must(p.T, err)
}

func (p *page) enter(name, text string) {
	p.Helper()
	p.fill(name, text)
	p.do(chromedp.KeyEvent("\r"))
}

func (p *page) choose(name, value string) {
	p.Helper()
	p.until(`(name, value) => {
		const list = document.querySelector('select[name=' + name + ']') ?? {};
		list.value = value;
		return list.selectedIndex >= 0 && list.dispatchEvent(new Event('change'));
	}`, name, value)
}

// save gives the body that an open event's button downloads.
func (p *page) save(event, name string) string {
	folder := p.TempDir()
	_, err := chromedp.CallBrowser(p.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder})
	harness.Must(p.T, err)
	p.press(event, "Save the body")
	var body []byte
	harness.Eventually(p.T, func() error {
		if body, err = os.ReadFile(filepath.Join(folder, name)); err == nil && len(body) == 0 {
			err = errors.New("the download has only begun")
		}
		return err
	})
	return string(body)
}

func (p *page) visit(route string) {
	p.until(`route => !!(location.hash = '#/' + route)`, route)
}

func (p *page) fitsTheScreen() {
	p.Helper()
	p.until(`() => !document.querySelector('.loading') && document.documentElement.scrollWidth <= innerWidth`)
}
