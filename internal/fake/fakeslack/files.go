package fakeslack

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

type file struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	MIME string `json:"mimetype"`
	Size int    `json:"size"`
	URL  string `json:"url_private"`

	data    []byte
	chat    *chat // where the bot has shared it
	ts      string
	deleted bool
}

func (s *Server) addFile(name string, size int, data []byte) *file {
	id := fmt.Sprintf("F%08d", len(s.files))
	s.files[id] = &file{ID: id, Name: name, MIME: fakechat.MIME(name), Size: size, URL: s.URL + "/files/" + id, data: data}
	return s.files[id]
}

// MoveFile changes the address that Slack gives for a file.
func (s *Server) MoveFile(id, address string) { s.state.Change(func() { s.files[id].URL = address }) }

func (s *Server) beginUpload(v url.Values) (object, string) {
	size, _ := strconv.Atoi(v.Get("length"))
	if size < 1 || v.Get("filename") == "" {
		return nil, "invalid_arguments"
	}
	f := s.addFile(v.Get("filename"), size, nil)
	return object{"file_id": f.ID, "upload_url": s.URL + "/upload/" + f.ID}, ""
}

func (s *Server) serveUpload(w http.ResponseWriter, r *http.Request) {
	body := r.Body
	if part, _, err := r.FormFile("file"); err == nil {
		body = part
	}
	data, _ := io.ReadAll(body)
	s.state.Change(func() {
		if f := s.files[r.PathValue("id")]; f != nil && f.Size == len(data) {
			f.data = data
		} else {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
}

func (s *Server) completeUpload(v url.Values) (object, string) {
	files := as[[]struct{ ID string }]([]byte(v.Get("files")))
	if len(files) != 1 || s.files[files[0].ID] == nil || s.files[files[0].ID].data == nil {
		return nil, "file_not_found"
	}
	f := s.files[files[0].ID]
	v.Set("channel", v.Get("channel_id"))
	return s.inChat(func(c *chat, v url.Values) (object, string) {
		m := s.add(c, &message{Subtype: "file_share", User: BotUser, Files: []*file{f}}, v.Get("thread_ts"))
		f.chat, f.ts = c, m.TS
		s.Record(fakechat.Message{ID: m.TS, Chat: c.address(m.ThreadTS), Files: []channels.File{{Name: f.Name, Data: f.data}}})
		return object{"files": []file{*f}}, ""
	})(v)
}

func (s *Server) fileInfo(v url.Values) (object, string) {
	switch f := s.files[v.Get("file")]; {
	case f == nil:
		return nil, "file_not_found"
	case f.deleted:
		return nil, "file_deleted"
	default:
		return object{"file": *f}, ""
	}
}

func (s *Server) deleteFile(v url.Values) (object, string) {
	if _, code := s.fileInfo(v); code != "" {
		return nil, code
	}
	f := s.files[v.Get("file")]
	if f.chat == nil {
		return nil, "cant_delete_file"
	}
	f.deleted = s.remove(f.chat, f.ts)
	return nil, ""
}

// serveFile shows a sign-in page to anyone without the token, as Slack does.
func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	s.state.Lock()
	defer s.state.Unlock()
	if f := s.files[r.PathValue("id")]; f != nil && r.Header.Get("Authorization") == "Bearer "+BotToken {
		_, _ = w.Write(f.data)
		return
	}
	http.Redirect(w, r, "/signin?redir="+url.QueryEscape(r.URL.Path), http.StatusFound)
}
