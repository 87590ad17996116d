package schemas

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A Blob is text of any size up to MaxContent. Up to MaxInline it is encoded as
// a plain string. Longer text is stored apart, once per thread, and encoded as
// the map {sha256, size}.
type Blob struct {
	// Text is the text itself. A Stored Blob has it only once it is fetched.
	Text string
	// SHA256, in lower-case hex, and Size name the stored text.
	SHA256 string
	Size   int
}

// Inline returns a Blob that holds text. The store moves it out of its
// envelope if it is too long to stay there.
func Inline(text string) Blob { return Blob{Text: text} }

// Stored reports whether the text is kept apart from its envelope.
func (b Blob) Stored() bool { return b.SHA256 != "" }

// IsZero reports whether the text is empty.
func (b Blob) IsZero() bool { return b.Text == "" && !b.Stored() }

// Hash returns the SHA-256 of the text in hex, wherever the text is.
func (b Blob) Hash() string {
	if b.Stored() {
		return b.SHA256
	}
	sum := sha256.Sum256([]byte(b.Text))
	return hex.EncodeToString(sum[:])
}

type blobRef struct {
	SHA256 string `json:"sha256"`
	Size   int    `json:"size"`
}

func (b *Blob) setRef(ref blobRef) error {
	if len(ref.SHA256) != 2*sha256.Size || strings.Trim(ref.SHA256, "0123456789abcdef") != "" {
		return fmt.Errorf("%.80q is not a SHA-256 in lower-case hex", ref.SHA256)
	}
	if ref.Size <= 0 {
		return fmt.Errorf("stored content cannot be %d bytes long", ref.Size)
	}
	*b = Blob{SHA256: ref.SHA256, Size: ref.Size}
	return nil
}

// EncodeMsgpack writes a string or a reference.
func (b Blob) EncodeMsgpack(enc *msgpack.Encoder) error {
	if b.Stored() {
		return enc.Encode(blobRef{b.SHA256, b.Size})
	}
	return enc.EncodeString(b.Text)
}

// DecodeMsgpack reads a string or a reference.
func (b *Blob) DecodeMsgpack(dec *msgpack.Decoder) error {
	code, err := dec.PeekCode()
	if err != nil {
		return err
	}
	if !msgpcode.IsFixedMap(code) && code != msgpcode.Map16 && code != msgpcode.Map32 {
		text, err := dec.DecodeString()
		*b = Inline(text)
		return err
	}
	var ref blobRef
	if err := dec.Decode(&ref); err != nil {
		return err
	}
	return b.setRef(ref)
}

// MarshalJSON writes a string or a reference.
func (b Blob) MarshalJSON() ([]byte, error) {
	if b.Stored() {
		return json.Marshal(blobRef{b.SHA256, b.Size})
	}
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false) // The outer encoder escapes if its caller wants that.
	err := enc.Encode(b.Text)
	return out.Bytes(), err
}

// UnmarshalJSON reads a string or a reference.
func (b *Blob) UnmarshalJSON(data []byte) error {
	*b = Blob{}
	if len(data) == 0 || data[0] != '{' {
		return json.Unmarshal(data, &b.Text)
	}
	var ref blobRef
	if err := json.Unmarshal(data, &ref); err != nil {
		return err
	}
	return b.setRef(ref)
}
