package slacktest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// object is a JSON object on its way out.
type object = map[string]any

var eventType = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

var methods = map[string]struct {
	limit limit
	scope string
	act   func(*Server, url.Values) reply
}{
	"auth.test":             {tier4, "", (*Server).authTest},
	"chat.postMessage":      {postLimit, "chat:write", (*Server).postMessage},
	"chat.update":           {tier3, "chat:write", (*Server).update},
	"conversations.history": {tier3, "", (*Server).history},
	"conversations.replies": {tier3, "", (*Server).replies},
	"users.conversations":   {tier3, "", (*Server).joined},
	"users.lookupByEmail":   {tier3, "users:read.email", (*Server).lookupByEmail},
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	name := r.PathValue("method")
	token := cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.PostForm.Get("token"))
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.Header().Set("X-OAuth-Scopes", strings.Join(s.scopes, ","))
	s.serve(w, r, Call{Method: name, Channel: r.Form.Get("channel")}, func(now time.Time) reply {
		method, known := methods[name]
		switch {
		case !known:
			return refuse("unknown_method")
		case token == "":
			return refuse("not_authed")
		case token == AppToken:
			return refuse("not_allowed_token_type")
		case token != Token:
			return refuse("invalid_auth")
		case s.revoked:
			return refuse("token_revoked")
		case method.scope != "" && !slices.Contains(s.scopes, method.scope):
			return s.missingScope(method.scope)
		}
		key := name
		if c := s.byNameOrID(r.Form.Get("channel")); c != nil && name == "chat.postMessage" {
			key = c.id
		}
		if wait := s.throttle(key, method.limit, now); wait > 0 {
			return throttled(wait)
		}
		return method.act(s, r.Form)
	})
}

func accept(fields object) reply {
	fields["ok"] = true
	return reply{status: http.StatusOK, body: encode(fields)}
}

// refuse answers as Slack does: HTTP 200, with the error in the body.
func refuse(code string) reply {
	return reply{status: http.StatusOK, refusal: code, body: encode(object{"ok": false, "error": code})}
}

func (s *Server) missingScope(needed string) reply {
	answer := refuse("missing_scope")
	answer.body = encode(object{
		"ok":       false,
		"error":    answer.refusal,
		"needed":   needed,
		"provided": strings.Join(s.scopes, ","),
	})
	return answer
}

func encode(fields object) []byte {
	body, err := json.Marshal(fields)
	if err != nil {
		panic(err)
	}
	return body
}

func (s *Server) authTest(url.Values) reply {
	return accept(object{
		"team":    "Stand-in",
		"team_id": "T0STANDIN",
		"user":    "syncsleuth",
		"user_id": "U0STANDIN",
		"bot_id":  "B0STANDIN",
	})
}

func (s *Server) lookupByEmail(form url.Values) reply {
	name, found := s.members[form.Get("email")]
	if !found {
		return refuse("users_not_found")
	}
	return accept(object{"user": object{"id": memberID(name), "name": name}})
}

func (s *Server) postMessage(form url.Values) reply {
	c := s.byNameOrID(form.Get("channel"))
	switch {
	case c == nil || c.Private && c.NotJoined:
		return refuse("channel_not_found")
	case c.Archived:
		return refuse("is_archived")
	case c.NotJoined && !slices.Contains(s.scopes, "chat:write.public"):
		return refuse("not_in_channel")
	}
	m := &Message{Broadcast: form.Get("reply_broadcast") == "true"}
	if c.find(form.Get("thread_ts")) != nil {
		m.ThreadTS = form.Get("thread_ts")
	}
	answer := object{"channel": c.id}
	if code := m.fill(form, answer, s.blocksLimit); code != "" {
		return refuse(code)
	}
	s.add(c, m)
	answer["ts"] = m.TS
	return accept(answer)
}

func (s *Server) update(form url.Values) reply {
	c := s.byID(form.Get("channel"))
	if c == nil {
		return refuse("channel_not_found")
	}
	m := c.find(form.Get("ts"))
	switch {
	case c.Archived:
		return refuse("is_archived")
	case m == nil:
		return refuse("message_not_found")
	case m.viaWebhook:
		return refuse("cant_update_message")
	case utf8.RuneCountInString(form.Get("text")) > maxUpdateText:
		return refuse("msg_too_long")
	}
	edited, answer := *m, object{"channel": c.id, "ts": m.TS}
	if code := edited.fill(form, answer, s.blocksLimit); code != "" {
		return refuse(code)
	}
	edited.Edits++
	*m = edited
	return accept(answer)
}

// fill sets a message's content from a request, and returns Slack's error code if it is not acceptable.
func (m *Message) fill(form url.Values, answer object, blocksLimit int) string {
	if code := m.setContent(form.Get("text"), []byte(form.Get("blocks")), blocksLimit); code != "" {
		return code
	}
	m.Unfurls = form.Get("unfurl_links") == "true" || m.TS == "" && form.Get("unfurl_media") != "false"
	if form.Get("parse") == "full" || form.Get("link_names") == "true" || form.Get("link_names") == "1" {
		m.Mentions = append(m.Mentions, bareMention.FindAllString(m.Text, -1)...)
	}
	raw := form.Get("metadata")
	var metadata Metadata
	switch {
	case raw == "":
	case len(raw) > maxMetadata:
		return "metadata_too_large"
	case json.Unmarshal([]byte(raw), &metadata) != nil:
		return "invalid_metadata_format"
	case !eventType.MatchString(metadata.EventType):
		answer["warning"] = "invalid_metadata_schema"
	default:
		m.Metadata = metadata
	}
	return ""
}

func (s *Server) history(form url.Values) reply {
	return s.read(form, func(c *channel) ([]*Message, bool) {
		top := slices.DeleteFunc(slices.Clone(c.messages), func(m *Message) bool { return m.ThreadTS != "" && !m.Broadcast })
		slices.Reverse(top)
		return top, true
	})
}

func (s *Server) replies(form url.Values) reply {
	ts := form.Get("ts")
	return s.read(form, func(c *channel) ([]*Message, bool) {
		outsideThread := func(m *Message) bool { return m.TS != ts && m.ThreadTS != ts }
		return slices.DeleteFunc(slices.Clone(c.messages), outsideThread), c.find(ts) != nil
	})
}

func (s *Server) read(form url.Values, pick func(*channel) (messages []*Message, found bool)) reply {
	c := s.byID(form.Get("channel"))
	switch {
	case c == nil:
		return refuse("channel_not_found")
	case !slices.Contains(s.scopes, c.scope("history")):
		return s.missingScope(c.scope("history"))
	case c.NotJoined:
		return refuse("not_in_channel")
	}
	messages, found := pick(c)
	if !found {
		return refuse("thread_not_found")
	}
	oldest, _ := strconv.ParseFloat(form.Get("oldest"), 64)
	var listed []object
	for _, m := range messages {
		if ts, _ := strconv.ParseFloat(m.TS, 64); ts <= oldest {
			continue
		}
		entry := object{
			"type":      "message",
			"ts":        m.TS,
			"thread_ts": m.ThreadTS,
			"text":      m.Text,
			"bot_id":    "B0STANDIN",
			"blocks":    m.Blocks,
		}
		if all := form.Get("include_all_metadata"); m.Metadata.EventType != "" && (all == "true" || all == "1") {
			entry["metadata"] = m.Metadata
		}
		listed = append(listed, entry)
	}
	return page(form, "messages", listed)
}

func (s *Server) joined(form url.Values) reply {
	types := strings.Split(cmp.Or(form.Get("types"), "public_channel"), ",")
	public, private := slices.Contains(types, "public_channel"), slices.Contains(types, "private_channel")
	for scope, needed := range map[string]bool{"channels:read": public, "groups:read": private} {
		if needed && !slices.Contains(s.scopes, scope) {
			return s.missingScope(scope)
		}
	}
	var listed []object
	for _, c := range s.channels {
		hidden := c.NotJoined || c.Archived && form.Get("exclude_archived") == "true"
		if !hidden && (c.Private && private || !c.Private && public) {
			listed = append(listed, c.describe())
		}
	}
	return page(form, "channels", listed)
}

// page cuts a list at the request's cursor and limit. Like Slack, it may return fewer than were asked for.
func page(form url.Values, field string, all []object) reply {
	const most = 100
	from, _ := strconv.Atoi(form.Get("cursor"))
	size, _ := strconv.Atoi(form.Get("limit"))
	from = min(max(from, 0), len(all))
	to, next := min(from+min(cmp.Or(max(size, 0), most), most), len(all)), ""
	if to < len(all) {
		next = strconv.Itoa(to)
	}
	return accept(object{field: all[from:to], "has_more": next != "", "response_metadata": object{"next_cursor": next}})
}

func (c *channel) scope(verb string) string {
	if c.Private {
		return "groups:" + verb
	}
	return "channels:" + verb
}

func (c *channel) describe() object {
	return object{
		"id":          c.id,
		"name":        c.Name,
		"is_channel":  true,
		"is_private":  c.Private,
		"is_archived": c.Archived,
		"is_member":   !c.NotJoined,
	}
}
