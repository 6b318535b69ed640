package webtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

type browser struct {
	testing.TB
	ctx context.Context
}

// browse opens a phone-sized tab. Anything that the page throws or is refused fails the test.
func browse(t *testing.T) browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, _ = chromedp.NewContext(ctx)
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(390, 800))
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err == nil && (m.Type == chromedp.ConsoleException || m.Source == "security") {
				t.Error("in the browser:", m.Text)
			}
		}
	}()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(chromedp.Run(ctx, chromedp.Evaluate[string]("location.href + document.body.innerText")))
		}
		closeBrowser()
		cancel()
		<-done
	})
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b browser) until(condition string) {
	b.Helper()
	eventually(b, condition, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!("+condition+")")) // It fails between two pages.
		return holds
	})
}

func (b browser) sees(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf("document.readyState == 'complete' && document.querySelector(%q)?.textContent.includes(%q)", selector, text))
}

func (b browser) typeIn(selector, text string) {
	b.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b browser) click(selector string) {
	b.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func TestBrowser(t *testing.T) {
	s := serve(t)
	b := browse(t)

	// Signing in leads back to the page that was asked for.
	b.do(chromedp.Navigate(s.url + "/console/chat"))
	b.typeIn("[name=token]", "wrong\r")
	b.sees("main .notice", "nobody's token")
	b.typeIn("[name=token]", token("ben")+"\r")
	b.sees("h1", "Chat")

	// A reply streams in.
	b.typeIn("textarea", "@writer drone on\r")
	b.sees(".said.stream", "and on")
	s.expect(202, "ben", "POST /v1/runs/"+s.listed("ben", "")[0]+"/cancel", "")
	b.sees(".exchange .status", "cancelled")

	// A run's page keeps up without a reload, and keeps what is open and typed.
	id := s.start("cleo", release)
	s.waiting(id) // Only then may Ben see it.
	b.do(chromedp.Navigate(s.url + "/console/runs/" + id))
	b.sees(".card", "Approval needed")
	b.click(".box.completed")
	b.typeIn(".card [name=text]", "fine by me\r") // Enter must not answer.
	b.until(`(window.took ??= document.querySelector("#step-ship .right").textContent) != document.querySelector("#step-ship .right").textContent`)
	b.until(`document.querySelector("#step-notes").open && document.querySelector(".card [name=text]").value == "fine by me"`)
	s.expect(200, "ben", "POST /v1/approvals/"+s.waiting(id).ID, `{"choice": "deny"}`)
	b.sees("#status", "failed")
	b.until(`window.took && !document.querySelector(".card") && document.documentElement.scrollWidth <= innerWidth`)

	// In the inbox, a card that was settled elsewhere keeps its place.
	first := s.waiting(s.start("cleo", release))
	id = s.start("cleo", `{"pipeline": "release", "vars": {"version": "2.0"}}`)
	second := s.waiting(id)
	b.do(chromedp.Blur(chromedp.CSS("a")), chromedp.KeyEvent("ga"))
	b.sees("#wait-"+second.ID, "2.0")
	s.expect(200, "ben", "POST /v1/approvals/"+first.ID, `{"choice": "deny"}`)
	b.until(`document.querySelector(".card").inert`)
	b.click("#wait-" + second.ID + " [value=approve]")
	b.sees(".notice", "Approved by ben")
	equal(t, s.ended(id).Steps[1].Decision, "Approved by ben")
	equal(t, s.deployed(), "deployed 2.0\n")
}
