//go:build !linux

package mockmodel

import "errors"

func raiseLoopback() error { return errors.ErrUnsupported }
