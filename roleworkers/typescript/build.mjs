// Builds dist. It also installs what is missing here, because `npm install PATH` links this folder and runs its
// prepare script, but installs none of its dependencies.
import { execFileSync, execSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

const cwd = dirname(fileURLToPath(import.meta.url))
// Standard output belongs to npm: `npm pack` prints the tarball's name there.
const stdio = ['ignore', 2, 2]

function manifest(...folder) {
  const path = join(cwd, ...folder, 'package.json')
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {}
}

const { dependencies, devDependencies } = manifest()
const wanted = Object.entries({ ...dependencies, ...devDependencies })
if (wanted.some(([name, version]) => manifest('node_modules', name).version !== version)) {
  // The outer npm passes its settings on in the environment. The flags undo those that are about its own project.
  const flags = '--prefix . --global=false --location=project --dry-run=false --include=dev --include=optional'
  execSync(`npm install ${flags} --ignore-scripts --no-save --no-package-lock --no-audit --no-fund`, { cwd, stdio })
}

// Workers may be running from dist, so it is left alone while it is up to date.
const sources = readdirSync(join(cwd, 'src'), { recursive: true }).filter((name) => name.endsWith('.ts'))
const hash = createHash('sha256')
for (const name of ['../package.json', '../tsconfig.json', ...sources.sort()]) {
  hash.update(name).update(readFileSync(join(cwd, 'src', name)))
}
const stamp = join(cwd, 'dist', `.built-${hash.digest('hex').slice(0, 16)}`)
if (!existsSync(stamp)) {
  rmSync(join(cwd, 'dist'), { recursive: true, force: true })
  const tsc = join(cwd, 'node_modules', 'typescript', manifest('node_modules', 'typescript').bin.tsc)
  execFileSync(process.execPath, [tsc], { cwd, stdio })
  writeFileSync(stamp, '')
}
