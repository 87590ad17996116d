// A Pi extension that keeps edits inside the agent's folder, as Pi has no permissions of its own.
import { lstatSync, realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, isAbsolute, relative, resolve, sep } from 'node:path'

// The real place of the nearest part of path that exists. A dangling link throws, which blocks the call.
const real = (path) => (lstatSync(path, { throwIfNoEntry: false }) ? realpathSync(path) : real(dirname(path)))

export default (pi) => {
  pi.on('tool_call', (event, ctx) => {
    if (event.toolName !== 'write' && event.toolName !== 'edit') return
    const path = resolve(ctx.cwd, event.input.path.replace(/^@/, '').replace(/^~(?=$|[/\\])/, homedir))
    const way = relative(realpathSync(ctx.cwd), real(path))
    if (way.split(sep)[0] === '..' || isAbsolute(way)) {
      return { block: true, reason: `Access denied: ${path} is outside ${ctx.cwd}` }
    }
    // Pi must use the very path that was checked, and not read the model's spelling in its own way.
    event.input.path = path
  })
}
