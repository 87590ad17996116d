// Package tree runs a program so that it and everything it starts can be
// stopped together, and are stopped when this process dies.
//
// On Windows a tree is a job object. Elsewhere it is a session, plus the
// processes that left the session but still carry the tree's mark, plus the
// descendants of both.
package tree
