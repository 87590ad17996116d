package unattended

import (
	"fmt"
	"os"
	"strings"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rondo/rondo/internal/decide/file"
)

// valueOf returns a setting's value, which is never empty. No error here holds a value.
func valueOf(s file.Setting) (string, error) {
	name := s.Variable()
	if name == "" {
		return string(s), nil
	}
	value := strings.TrimSpace(os.Getenv(name)) // One that was read from a file often ends in a newline.
	if value == "" {
		return "", fmt.Errorf("the variable %s is not set; set it in the environment of rondo serve", name)
	}
	return value, nil
}

// signerOf reads a secret as the libraries of Standard Webhooks do: as base64, after any
// "whsec_". Any other text is the key as it stands.
func signerOf(secret file.Setting) (*webhooks.Webhook, error) {
	value, err := valueOf(secret)
	if err != nil {
		return nil, err
	}
	signer, err := webhooks.NewWebhook(value)
	if err != nil && !strings.HasPrefix(value, "whsec_") {
		return webhooks.NewWebhookRaw([]byte(value))
	} else if err != nil {
		return nil, fmt.Errorf("a secret that begins with whsec_ must go on in base64: %w", err)
	}
	return signer, nil
}
