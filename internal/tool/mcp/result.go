package mcp

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tutti/tutti/internal/tool"
)

const maxFiles = 10

var (
	plainFileName = regexp.MustCompile(`^\w[\w.-]{0,80}\.\w{1,8}$`)
	plainSubtype  = regexp.MustCompile(`^\w+/([a-z0-9]{2,4})(\+xml)?(;|$)`)
)

func resultOf(answer *sdk.CallToolResult) tool.Result {
	if answer.NeedsInput() {
		return tool.Result{Output: "The server wants more input or another try, and a call is sent only once.", Failed: true}
	}
	result := tool.Result{Failed: answer.IsError}
	var texts []string
	attach := func(name, mediaType string, data []byte) {
		if len(result.Files) == maxFiles {
			texts = append(texts, fmt.Sprintf("[a file was left out, as the limit is %d]", maxFiles))
			return
		}
		if !plainFileName.MatchString(name) {
			name = fmt.Sprintf("file-%d.%s", len(result.Files)+1, extension(mediaType))
		}
		result.Files = append(result.Files, tool.File{Name: name, Data: data})
		texts = append(texts, "[attached "+name+"]")
	}
	for _, content := range answer.Content {
		switch c := content.(type) {
		case *sdk.TextContent:
			texts = append(texts, c.Text)
		case *sdk.ImageContent:
			attach("", c.MIMEType, c.Data)
		case *sdk.AudioContent:
			attach("", c.MIMEType, c.Data)
		case *sdk.ResourceLink:
			texts = append(texts, strings.TrimSpace(fmt.Sprintf("%s (%s) %s", c.Name, c.URI, c.Description)))
		case *sdk.EmbeddedResource:
			if r := c.Resource; r != nil && len(r.Blob) > 0 {
				attach(path.Base(r.URI), r.MIMEType, r.Blob)
			} else if r != nil {
				texts = append(texts, r.URI+":\n"+r.Text)
			}
		}
	}
	if len(texts) == 0 && answer.StructuredContent != nil {
		encoded, _ := json.Marshal(answer.StructuredContent) // it came from JSON
		texts = append(texts, string(encoded))
	}
	result.Output = strings.Join(texts, "\n")
	return result
}

func extension(mediaType string) string {
	if strings.HasPrefix(mediaType, "text/plain") {
		return "txt"
	}
	if match := plainSubtype.FindStringSubmatch(mediaType); match != nil {
		return match[1]
	}
	return "bin"
}
