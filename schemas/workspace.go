package schemas

import "slices"

// A Workspace says that a thread has files of its own: its first files, and after
// them each Change that an event has.
type Workspace struct {
	// Offered says that nobody asked for it. A worker that uses no workspaces may then
	// run a step in its own folder, until the thread has recorded a change.
	Offered bool `json:"offered,omitempty"`
	// Base is the first files. Without it or Thread, a FilesFound event brings them.
	Base *Base `json:"base,omitempty"`
	// Thread, for a child, is its caller, and Files names the caller's files that it begins with.
	Thread string `json:"thread,omitempty"`
	Files  string `json:"files,omitempty"`
	// Changes, with Base, are those files, in a child that was exported without its caller.
	Changes []*Change `json:"changes,omitempty"`
}

// A Base is a thread's first files.
type Base struct {
	// Head is the commit that was checked out, or one with no files if there was none yet.
	// Branch is the branch that it was on.
	Head   string `json:"head,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Commit is Head with the work that was not committed.
	Commit string `json:"commit"`
	// Dir is the sub-folder in which steps run, with slashes.
	Dir string `json:"dir,omitempty"`
	// Time, in seconds, dates the commit of each step. So the same edits of the same
	// files give the same commit, in a fork too.
	Time int64 `json:"time,omitempty"`
	// Needs has the commits that a worker must find in its own clone, or its remotes.
	Needs []string `json:"needs,omitempty"`
	// Pack has, in stored parts, the git objects from those to Head, and Edits those from Head to Commit.
	Pack  []Blob `json:"pack,omitempty"`
	Edits []Blob `json:"edits,omitempty"`
	// Shallow has the commits of Pack whose parents the starter lacked.
	Shallow []string `json:"shallow,omitempty"`
	Modules []Module `json:"modules,omitempty"`
}

// A Module is work in a submodule that its remotes lack.
type Module struct {
	Path   string `json:"path"`
	Commit string `json:"commit"`
	// Pack has the git objects from the commits in Needs to Commit.
	Needs []string `json:"needs,omitempty"`
	Pack  []Blob   `json:"pack,omitempty"`
}

// A Change is what one run of a step did to the files.
type Change struct {
	// From names the files that it began from.
	From string `json:"from"`
	// Commit is the git commit of the files that it left.
	Commit string `json:"commit,omitempty"`
	// Head is the commit that the role left checked out, if that is not the one that it found.
	Head string `json:"head,omitempty"`
	// Pack has, in stored parts, the git objects that are new.
	Pack    []Blob   `json:"pack,omitempty"`
	Modules []Module `json:"modules,omitempty"`
	// Count is how many paths differ, and Paths has the first MaxPaths of them, from
	// the repository's root.
	Count int      `json:"count,omitempty"`
	Paths []string `json:"paths,omitempty"`
	// Branch is set for work that is kept apart on a branch of that name, and leaves
	// the thread's files as they are.
	Branch string `json:"branch,omitempty"`
	// Child stands in for all but From in the work of a child thread, until it is merged.
	Child *ChildChange `json:"child,omitempty"`
}

// A ChildChange is all that a child thread did to the files.
type ChildChange struct {
	Thread string `json:"thread"`
	// Queue and Role are those of its last step that changed files. The workers of
	// that role use workspaces, so they are asked to merge.
	Queue string `json:"queue"`
	Role  string `json:"role"`
}

// A StepFiles tells a worker which files a dispatch is about.
type StepFiles struct {
	// From names the files to begin from. It is empty while the thread has no first
	// files. The worker then runs no role, and reports those of its own folder.
	From string `json:"from,omitempty"`
	// Optional says that a worker which uses no workspaces may run the step in its own folder.
	Optional bool `json:"optional,omitempty"`
	// Merge, if it is set, is to be merged into those files. The worker runs no role.
	Merge *Change `json:"merge,omitempty"`
	// Draft is the change that came with the signal's Draft. The step goes on from it.
	Draft *Change `json:"draft,omitempty"`
}

// What a workflow file, a start or a worker may say of workspaces.
const (
	WorkspaceGit  = "git"
	WorkspaceNone = "none"
)

const (
	// FirstFiles is the name of a thread's first files. FilesAfter gives the later names.
	FirstFiles = "first"
	// MaxPaths bounds the paths that a Change lists.
	MaxPaths = 100
)

// FilesAfter returns the name of the files that c makes of those with the given name.
// Equal names mean equal changes in the same order, in a fork or a child too.
func FilesAfter(files string, c *Change) string {
	if c == nil || c.Branch != "" {
		return files
	}
	return Inline(files + " " + c.Commit).Hash()[:32]
}

// Clone returns a Base whose Blobs can be changed without changing b's.
func (b *Base) Clone() *Base {
	c := *b
	c.Pack, c.Edits, c.Modules = slices.Clone(b.Pack), slices.Clone(b.Edits), slices.Clone(b.Modules)
	for i := range c.Modules {
		c.Modules[i].Pack = slices.Clone(c.Modules[i].Pack)
	}
	return &c
}

// Blobs returns a pointer to each part of the pack. The Base may be nil.
func (b *Base) Blobs() []*Blob {
	if b == nil {
		return nil
	}
	return pointers(b.Modules, b.Pack, b.Edits)
}

// Blobs returns a pointer to each part of the pack. The Change may be nil.
func (c *Change) Blobs() []*Blob {
	if c == nil {
		return nil
	}
	return pointers(c.Modules, c.Pack)
}

func pointers(modules []Module, packs ...[]Blob) (all []*Blob) {
	for _, m := range modules {
		packs = append(packs, m.Pack)
	}
	for _, pack := range packs {
		for i := range pack {
			all = append(all, &pack[i])
		}
	}
	return all
}

// packs returns a pointer to each part of the event's packs.
func (e *Event) packs() []*Blob {
	all := append(e.Base.Blobs(), e.Change.Blobs()...)
	if e.Start != nil && e.Start.Workspace != nil {
		all = append(all, e.Start.Workspace.Base.Blobs()...)
		for _, c := range e.Start.Workspace.Changes {
			all = append(all, c.Blobs()...)
		}
	}
	if e.Attempt != nil {
		all = append(all, e.Attempt.Change.Blobs()...)
	}
	if e.Kept != nil {
		all = append(append(all, e.Kept.Change.Blobs()...), e.Kept.Merged.Blobs()...)
	}
	return all
}
