package httpapi

import (
	"bytes"
	"errors"
	"html"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Some Markdown takes time or space that grows with the square of its length. Text
// past these bounds is shown as it stands.
const (
	maxMarkdown = 64 << 10
	maxCells    = 200_000
	maxOpeners  = 5000
	maxHTML     = 2 << 20
	maxLink     = 2048
)

// converter knows no raw HTML, so tags in a message are text like any other.
var converter = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithInlineParsers(util.Prioritized(wideEmphasis{parser.NewEmphasisParser()}, 0)),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)),
	goldmark.WithExtensions(
		extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), // The policy forbids styles.
		extension.Strikethrough, extension.TaskList, extension.Linkify),
	// A program's output is not written as Markdown, and its lines must stay lines.
	goldmark.WithRendererOptions(goldhtml.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(links{}, 0))),
)

func without(parsers []util.PrioritizedValue, unwanted any) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return reflect.TypeOf(p.Value) == reflect.TypeOf(unwanted) })
}

// wideEmphasis lets asterisks open and close beside Chinese, Japanese and Korean text.
// CommonMark wants a space on the far side of punctuation there, and those have none.
type wideEmphasis struct{ parser.InlineParser }

func (p wideEmphasis) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	before := block.PrecendingCharacter()
	node := p.InlineParser.Parse(parent, block, pc)
	if d, ok := node.(*parser.Delimiter); ok && d.Char == '*' {
		after := ' '
		if rest := block.Source()[d.Segment.Stop:]; len(rest) > 0 {
			after, _ = utf8.DecodeRune(rest)
		}
		d.CanOpen = d.CanOpen || util.IsEastAsianWideRune(before) && !unicode.IsSpace(after) || isWidePunctuation(after)
		d.CanClose = d.CanClose || util.IsEastAsianWideRune(after) && !unicode.IsSpace(before) || isWidePunctuation(before)
	}
	return node
}

func isWidePunctuation(r rune) bool {
	width := util.EastAsianWidth(r)
	return unicode.IsPunct(r) && (width == "W" || width == "F")
}

type markdownBody struct {
	Texts []string `json:"texts"`
}

type renderedTexts struct {
	HTML []string `json:"html"`
}

func markdown(r *request, body markdownBody) (*renderedTexts, error) {
	rendered := make([]string, len(body.Texts))
	for i, source := range body.Texts {
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		rendered[i] = toHTML(source)
	}
	return &renderedTexts{rendered}, nil
}

func toHTML(source string) string {
	var out boundedBuffer
	if cheapToRender(source) && converter.Convert([]byte(source), &out) == nil {
		return out.buf.String()
	}
	return "<pre>" + html.EscapeString(source) + "</pre>"
}

func cheapToRender(source string) bool {
	if len(source) > maxMarkdown {
		return false
	}
	lines, columns, openers := 0, 0, 0
	for line := range strings.Lines(source) {
		lines, columns = lines+1, max(columns, strings.Count(line, "|"))
		openers += strings.Count(line, "[") + strings.Count(line, ">") + strings.Count(line, "- ")
	}
	return lines*columns <= maxCells && openers <= maxOpeners
}

type boundedBuffer struct{ buf bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.buf.Len()+len(p) > maxHTML {
		return 0, errors.New("the HTML is too long")
	}
	return b.buf.Write(p)
}

// links renders all that has an address. An image becomes a link to it, since to
// load one would tell its server whatever an agent put in the address.
type links struct{}

func (links) RegisterFuncs(reg renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{ast.KindLink, ast.KindImage, ast.KindAutoLink} {
		reg.Register(kind, renderLink)
	}
}

func renderLink(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	var address []byte
	var label string
	switch n := node.(type) {
	case *ast.Link:
		address = n.Destination
	case *ast.Image:
		address, label = n.Destination, "[image] "
	case *ast.AutoLink:
		address, label = n.URL(source), string(n.Label(source))
	}
	opening, closing := "", ""
	if href := safeAddress(address); href != "" {
		opening, closing = `<a href="`+href+`" title="`+href+`" target="_blank" rel="noopener noreferrer nofollow">`, "</a>"
	} else if path := filePath(address); path != "" && node.Kind() != ast.KindAutoLink && !isLabelled(node, source, path) {
		closing = " (<code>" + html.EscapeString(path) + "</code>)"
	}
	tag := closing
	if entering {
		tag = opening + html.EscapeString(label)
	}
	_, err := w.WriteString(tag)
	return ast.WalkContinue, err
}

// safeAddress returns a web or mail address, escaped for an attribute, and
// otherwise "". A relative one would point into this server.
func safeAddress(address []byte) string {
	if len(address) > maxLink {
		return ""
	}
	escaped := string(util.URLEscape(address, true))
	u, err := url.Parse(escaped)
	if err == nil && (u.Scheme == "mailto" || u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")) {
		return html.EscapeString(escaped)
	}
	return ""
}

// filePath returns an address that names a file. The page has no such file to link to.
func filePath(address []byte) string {
	if len(address) > maxLink || !bytes.HasPrefix(address, []byte("file:")) && !relative.Match(address) {
		return ""
	}
	return string(address)
}

// relative also takes main.go:12, in which a URL parser would see a scheme.
var relative = regexp.MustCompile(`^[^:#]+(#[^:]*|(:\d+)+)?$`)

// isLabelled reports whether a link's label is just the given text, or that as code.
func isLabelled(link ast.Node, source []byte, label string) bool {
	for link.ChildCount() == 1 {
		link = link.FirstChild()
	}
	only, ok := link.(*ast.Text)
	return ok && string(only.Value(source)) == label
}
