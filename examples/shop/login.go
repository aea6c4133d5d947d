package main

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

const (
	guest         = "guest"
	sessionCookie = "session"
	// hashRounds is low so that the example starts quickly. Real passwords deserve more.
	hashRounds = 50_000
)

var users = []string{"alice", "bob"}

// firstUsers returns the password hash of each user of a new shop.
func firstUsers(password string) (hashes map[string]string, err error) {
	hashes = map[string]string{}
	for _, user := range users {
		if hashes[user], err = hashPassword(password, rand.Text()); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

// hashPassword returns SALT$HASH.
func hashPassword(password, salt string) (string, error) {
	key, err := pbkdf2.Key(sha256.New, password, []byte(salt), hashRounds, sha256.Size)
	return fmt.Sprintf("%s$%x", salt, key), err
}

func isPassword(password, hash string) bool {
	salt, _, _ := strings.Cut(hash, "$")
	given, err := hashPassword(password, salt)
	return err == nil && subtle.ConstantTimeCompare([]byte(given), []byte(hash)) == 1
}

// hashToken keeps someone who reads the database from using its sessions.
func hashToken(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// login gives a session's token both as a cookie, for a browser, and in the body, for a program.
func (s *shop) login(w http.ResponseWriter, r *http.Request) {
	var form struct{ User, Password string }
	formErr := json.NewDecoder(r.Body).Decode(&form)
	hash, err := s.store.passwordHash(r.Context(), form.User)
	if err != nil {
		fail(w, err)
		return
	}
	if formErr != nil || !isPassword(form.Password, hash) {
		refuse(w, http.StatusUnauthorized, "wrong user or password")
		return
	}
	token := newID("tok")
	if err := s.store.addSession(r.Context(), hashToken(token), form.User); err != nil {
		fail(w, err)
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
	reply(w, http.StatusOK, map[string]string{"token": token})
}

// user returns who is asking. Someone with no token is a guest; a wrong token is refused.
func (s *shop) user(w http.ResponseWriter, r *http.Request) (string, bool) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if cookie, err := r.Cookie(sessionCookie); err == nil && token == "" {
		token = cookie.Value
	}
	if token == "" {
		return guest, true
	}
	user, err := s.store.sessionUser(r.Context(), hashToken(token))
	switch {
	case err != nil:
		fail(w, err)
	case user == "":
		refuse(w, http.StatusUnauthorized, "sign in again")
	}
	return user, user != ""
}
