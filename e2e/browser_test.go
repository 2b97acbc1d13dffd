//go:build e2e && linux

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A Browser is a headless Chromium. An error on its console, a CSP violation among them, fails the test.
type Browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T, url string) *Browser {
	t.Helper()
	b := openBrowser(t, url, func(message string) { t.Errorf("console: %s", message) })
	b.WaitFor("main[aria-busy=false]", "")
	return b
}

// openBrowser opens any page, and passes the errors on its console on.
func openBrowser(t *testing.T, url string, complain func(string)) *Browser {
	t.Helper()
	options := append(
		chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU,
		chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	console, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range console {
			if err == nil && (message.IsException() || message.Type == chromedp.ConsoleError) {
				complain(fmt.Sprint(message))
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		stop()
		<-done
	})
	b := &Browser{t, ctx}
	b.Do(chromedp.Navigate(url))
	return b
}

// Do runs steps, which must succeed.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// Press types keys. chromedp.KeyEvent sends a key's character apart from its press, so that,
// unlike with a real keyboard, a page could not keep a shortcut from being typed.
func (b *Browser) Press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		events[0].Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{events[0], events[len(events)-1]} {
			if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *event); err != nil {
				b.t.Fatal(err)
			}
		}
	}
}

// Phone makes the window 390 px wide.
func (b *Browser) Phone() {
	b.t.Helper()
	b.Do(chromedp.EmulateViewport(390, 800))
}

// Hide puts the tab into the background by minimising its window, or shows it again.
func (b *Browser) Hide(isHidden bool) {
	b.t.Helper()
	state := map[bool]browser.WindowState{true: browser.WindowStateMinimized, false: browser.WindowStateNormal}[isHidden]
	window, err := chromedp.Call(b.ctx, browser.GetWindowForTarget, browser.GetWindowForTargetParams{})
	if err == nil {
		bounds := browser.SetWindowBoundsParams{WindowID: window.WindowID, Bounds: &browser.Bounds{WindowState: state}}
		_, err = chromedp.Call(b.ctx, browser.SetWindowBounds, bounds)
	}
	if err != nil {
		b.t.Fatal(err)
	}
	for deadline := time.Now().Add(patience); evaluate[bool](b, "document.hidden") != isHidden; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatal("the tab's visibility did not change")
		}
	}
}

// Lacks fails if the page shows any of the texts.
func (b *Browser) Lacks(texts ...string) {
	b.t.Helper()
	shown := evaluate[string](b, "document.body.innerText")
	for _, text := range texts {
		if strings.Contains(shown, text) {
			b.t.Errorf("the page shows %q:\n%.1500s", text, shown)
		}
	}
}

// Click clicks the first element that a selector matches, or its successor if a live page has just drawn it anew.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	click := chromedp.Click(chromedp.CSS(selector))
	ctx, cancel := context.WithTimeout(b.ctx, patience/2)
	defer cancel()
	if chromedp.Do(ctx, click) != nil {
		b.Do(click)
	}
}

// Wait waits until a JavaScript expression is true.
func (b *Browser) Wait(condition string) {
	b.t.Helper()
	_, err := chromedp.Run(b.ctx, chromedp.Poll[bool]("Boolean("+condition+")", chromedp.WithPollingTimeout(patience/2)))
	if err != nil {
		b.t.Fatalf("%s: %v\nThe page says:\n%s", condition, err, evaluate[string](b, "document.body.innerText.slice(0, 1000)"))
	}
}

// WaitFor waits until an element that a selector matches holds the text.
func (b *Browser) WaitFor(selector, text string) {
	b.t.Helper()
	b.Wait(matching(selector, text))
}

// WaitOnScreen waits until such an element is also in the window.
func (b *Browser) WaitOnScreen(selector, text string) {
	b.t.Helper()
	b.Wait("(box => box?.bottom > 0 && box.top < innerHeight)(" + matching(selector, text) + "?.getBoundingClientRect())")
}

func matching(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].find(e => e.textContent.includes(%s))", strconv.Quote(selector),
		strconv.Quote(text))
}

func evaluate[T any](b *Browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// Screenshot saves the page for a person to look at, if HERMA_SCREENSHOTS names a folder.
func (b *Browser) Screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("HERMA_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err := cmp.Or(err, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600)); err != nil {
			b.t.Fatal(err)
		}
	}
}
