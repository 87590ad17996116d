// Reads the diff that git prints.

const ESCAPED = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 }

// unquote undoes git's quoting of a path, in which a byte may be written in octal.
function unquote(path) {
  if (!path.startsWith('"')) return path
  const encoder = new TextEncoder()
  const bytes = [...path.slice(1, -1).matchAll(/\\([0-7]{3})|\\(.)|[^\\]+/g)].flatMap(([whole, octal, letter]) =>
    octal ? Number.parseInt(octal, 8) : (ESCAPED[letter] ?? [...encoder.encode(letter ?? whole)]),
  )
  return new TextDecoder().decode(Uint8Array.from(bytes))
}

// The two paths of "diff --git" are equally long, unless a rename line follows.
const pathIn = (both) => unquote(both.slice(Math.ceil(both.length / 2))).slice(2)

const MODES = { 100644: 'not executable', 100755: 'executable', 120000: 'link', 160000: 'submodule' }

function readHeader(file, line) {
  const [, key, value] = line.match(/^((?:new|deleted) file mode|new mode|(?:rename|copy) (?:from|to)) (.*)/s) ?? []
  if (key === 'new file mode') file.notes.push('new', value !== '100644' && MODES[value])
  else if (key === 'deleted file mode') file.notes.push('deleted')
  else if (key === 'new mode') file.notes.push(`now ${MODES[value] ?? value}`)
  else if (key?.endsWith('from'))
    file.notes.push(`${key === 'copy from' ? 'copied' : 'renamed'} from ${unquote(value)}`)
  else if (key) file.path = unquote(value)
  else if (line === 'GIT binary patch' || line.startsWith('Binary files ')) file.notes.push('binary')
}

// parsePatch returns the files, each {path, notes, added, removed, lines}. A line is
// {kind, text, before, after}, with its numbers in the old and the new file.
export function parsePatch(patch) {
  const files = []
  let file
  let before
  let after
  for (const line of patch.split('\n')) {
    const hunk = line.startsWith('@@') && line.match(/^@@ -(\d+)\S* \+(\d+)/)
    const text = line.slice(1)
    if (line.startsWith('diff --git ')) {
      file = { path: pathIn(line.slice(11)), notes: [], added: 0, removed: 0, lines: [] }
      files.push(file)
    } else if (!file || line === '') continue
    else if (hunk) {
      ;[before, after] = [Number(hunk[1]), Number(hunk[2])]
      file.lines.push({ kind: 'hunk', text: line })
    } else if (file.lines.length === 0) readHeader(file, line)
    else if (line[0] === '+') {
      file.added++
      file.lines.push({ kind: 'added', text, after: after++ })
    } else if (line[0] === '-') {
      file.removed++
      file.lines.push({ kind: 'removed', text, before: before++ })
    } else if (line[0] === ' ') file.lines.push({ kind: 'same', text, before: before++, after: after++ })
    else file.lines.push({ kind: 'hunk', text })
  }
  return files
}
