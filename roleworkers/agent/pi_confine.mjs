// A Pi extension that keeps edits inside the agent's folder and out of settings, as Pi has no permissions of its own.
import { lstatSync, realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path'

const settings = process.env.RONDO_SETTINGS_NAMES.split(' ')

// The path with its links resolved, though its end may not exist yet. A dangling link throws, which blocks the call.
const real = (path) =>
  lstatSync(path, { throwIfNoEntry: false }) ? realpathSync.native(path) : join(real(dirname(path)), basename(path))

export default (pi) => {
  pi.on('tool_call', (event, ctx) => {
    if (event.toolName !== 'write' && event.toolName !== 'edit') return
    const path = resolve(ctx.cwd, event.input.path.replace(/^@/, '').replace(/^~(?=$|[/\\])/, homedir))
    const way = relative(real(ctx.cwd), real(path))
    if (way.split(sep)[0] === '..' || isAbsolute(way)) {
      return { block: true, reason: `Access denied: ${path} is outside ${ctx.cwd}` }
    }
    const parts = `${way}${sep}${relative(ctx.cwd, path)}`.toLowerCase().split(sep)
    if (parts.some((part) => settings.includes(part))) {
      return { block: true, reason: `Access denied: ${path} holds the settings of git or of an agent` }
    }
    // Pi must use the very path that was checked, and not read the model's spelling in its own way.
    event.input.path = path
  })
}
