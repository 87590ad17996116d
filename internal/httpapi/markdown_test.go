package httpapi

import (
	"regexp"
	"strings"
	"testing"
)

func TestMarkdown(t *testing.T) {
	const link = `" target="_blank" rel="noopener noreferrer nofollow">`
	for source, want := range map[string]string{
		"**a**\n`<b>`":                 "<p><strong>a</strong><br>\n<code>&lt;b&gt;</code></p>",
		"<script>go()</script>":        "<p>&lt;script&gt;go()&lt;/script&gt;</p>",
		"a List<T> <!-- of things -->": "<p>a List&lt;T&gt; &lt;!-- of things --&gt;</p>",
		"[a](https://a.test/?b&c)":     `<p><a href="https://a.test/?b&amp;c" title="https://a.test/?b&amp;c` + link + "a</a></p>",
		"![a](http://a.test/b.png)":    `<p><a href="http://a.test/b.png" title="http://a.test/b.png` + link + "[image] a</a></p>",
		"see www.a.test":               `<p>see <a href="http://www.a.test" title="http://www.a.test` + link + "www.a.test</a></p>",
		"[a](javascript:go())":         "<p>a</p>",
		"[a](JaVa&#115;cript:go())":    "<p>a</p>",
		"[a](<java\tscript:go()>)":     "<p>a</p>",
		"<javascript:go()>":            "<p>javascript:go()</p>",
		"![a](data:image/png,b)":       "<p>[image] a</p>",
		"[a](/api/threads) [b](//c)":   "<p>a (<code>/api/threads</code>) b (<code>//c</code>)</p>",
		"[`a.go`](a.go) [b](b.go:12)":  "<p><code>a.go</code> b (<code>b.go:12</code>)</p>",
		"**注意：**这是**“重点”**。":           "<p><strong>注意：</strong>这是<strong>“重点”</strong>。</p>",
		"see**（一）**b, 二 * 三 * 四":       "<p>see<strong>（一）</strong>b, 二 * 三 * 四</p>",
		"[a](http:/api/threads)":       "<p>a</p>",
	} {
		if got := strings.TrimSpace(toHTML(source)); got != want {
			t.Errorf("%q gave\n%s\nwant\n%s", source, got, want)
		}
	}
}

func TestMarkdownThatWouldSwellIsShownAsItStands(t *testing.T) {
	for name, source := range map[string]string{
		"long":       strings.Repeat("a", maxMarkdown+1),
		"table":      strings.Repeat("a|", 2000) + "\n" + strings.Repeat("-|", 2000) + strings.Repeat("\na", 4000),
		"brackets":   strings.Repeat("[a](", 15_000),
		"references": "[a]: http://a.test/" + strings.Repeat("b", 2000) + "\n\n" + strings.Repeat("[a] ", 4000),
	} {
		if got := toHTML(source); got != "<pre>"+source+"</pre>" {
			t.Errorf("%s gave %d bytes: %.80s", name, len(got), got)
		}
	}
}

var (
	anyTag  = regexp.MustCompile(`<[^>]*>?`)
	safeTag = regexp.MustCompile(`^</?(p|br|hr|h[1-6]|em|strong|del|code|pre|blockquote|ul|ol|li|table|thead|tbody|tr|th|td|a|input)` +
		`( (href="(?i:https?://|mailto:)[^"<]*"|(title|align|start|target|rel|checked|disabled)="[^"<]*"|class="language-[^"<]*"|type="checkbox"))*>$`)
)

func FuzzMarkdownGivesOnlyHarmlessTags(f *testing.F) {
	for _, seed := range []string{
		"<img src=x onerror=go()>", "```\" onclick=\"go()\na\n```", "[a](http://a.test/\"onclick=\"go() 'b\"c')", "# a {onclick=go()}",
		"|a|b|\n|:-|-:|\n|<i>|![c][d]|\n\n[d]: http://a.test", "- [x] a@b.test\n\n3. ~~c~~ <mailto:d@e.test>",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		for _, tag := range anyTag.FindAllString(toHTML(source), -1) {
			if !safeTag.MatchString(tag) {
				t.Errorf("%q gave %s", source, tag)
			}
		}
	})
}
