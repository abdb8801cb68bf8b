package expr

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// encoders are the functions that a secret may pass through. None fails, or tells anything but its result.
var encoders = []string{"base64.encode", "json.encode", "sha256", "urlEncode"}

func encoderFunctions() cel.EnvOption {
	onText := func(name string, encode func(string) string) cel.EnvOption {
		binding := func(value ref.Val) ref.Val { return types.String(encode(textOf(value))) }
		return cel.Function(name,
			cel.Overload(name+"_string", []*cel.Type{cel.StringType}, cel.StringType, cel.UnaryBinding(binding)))
	}
	return cel.Lib(library{
		onText("base64.encode", toBase64), onText("sha256", toSHA256), onText("urlEncode", URLEncode),
		// CEL's own json.encode has an unbounded cost.
		cel.Function("json.encode",
			cel.Overload("json.encode_dyn", []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(encodeJSON))),
	})
}

// Encodings returns a text, and what each encoder makes of it.
func Encodings(s string) []string {
	quoted := toJSON(s)
	return []string{s, toBase64(s), quoted[1 : len(quoted)-1], toSHA256(s), URLEncode(s)}
}

// URLEncode escapes a text for any part of a URL, the password included.
func URLEncode(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func toBase64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func toSHA256(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])
}

func encodeJSON(value ref.Val) ref.Val {
	decoded, err := (&Scope{Room: maxWeight}).plain(value)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(toJSON(decoded))
}

func toJSON(decoded any) string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(decoded) // Decoded JSON always encodes.
	return strings.TrimSuffix(encoded.String(), "\n")
}
