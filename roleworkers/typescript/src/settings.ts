import { accessSync, constants } from 'node:fs'
import { homedir } from 'node:os'
import { isAbsolute, join, resolve } from 'node:path'

/** The settings of a Worker. Those of the bus default to the environment variable of their name. */
export interface WorkerOptions {
  /** How many steps run at once, of all its roles together. The default is 8. */
  concurrency?: number
  /** The URL of a NATS server, or several with commas between them: RONDO_NATS. */
  nats?: string
  /** The embedded bus's folder, for when there is no URL: RONDO_DATA. */
  data?: string
  /** Keeps installations on one NATS account apart: RONDO_PREFIX. */
  prefix?: string
  /** A NATS credentials file: RONDO_CREDS. */
  creds?: string
  /** A PEM file: RONDO_TLS_CA. */
  tlsCa?: string
  /** A PEM file: RONDO_TLS_CERT. */
  tlsCert?: string
  /** A PEM file: RONDO_TLS_KEY. */
  tlsKey?: string
  /** Takes the worker's warnings, which otherwise go to standard error. */
  warn?: (message: string) => void
  /** Set to false to leave SIGTERM and SIGINT to the program, which can call `stop`. */
  signals?: boolean
}

export interface Server {
  host: string
  /** What its certificate must say. A cluster names its other servers only by address. */
  name: string
  tls: boolean
  login: { token?: string; user?: string; pass?: string }
}

export interface Settings {
  concurrency: number
  prefix: string
  /** Without any, the bus is the one in folder. */
  servers: Server[]
  folder: string
  files: { creds?: string; caFile?: string; certFile?: string; keyFile?: string }
}

export function complete(options: WorkerOptions): Settings {
  const { env } = process
  const { concurrency = 8 } = options
  if (!Number.isSafeInteger(concurrency) || concurrency < 1) {
    throw new RangeError(`concurrency must be a whole number that is 1 or more, not ${concurrency}`)
  }
  const prefix = options.prefix || env.RONDO_PREFIX || 'rondo'
  if (!/^[a-z0-9-][a-z0-9_-]{0,95}$/.test(prefix)) {
    throw new Error(`the prefix "${prefix}" must be 1 to 96 of a-z, 0-9, "-" and "_", and not begin with "_"`)
  }
  const urls = options.nats || (!options.data && env.RONDO_NATS)
  if (!urls) return { concurrency, prefix, servers: [], folder: dataFolder(options.data), files: {} }
  const files = {
    creds: readable(options.creds, 'RONDO_CREDS'),
    caFile: readable(options.tlsCa, 'RONDO_TLS_CA'),
    certFile: readable(options.tlsCert, 'RONDO_TLS_CERT'),
    keyFile: readable(options.tlsKey, 'RONDO_TLS_KEY'),
  }
  if (!files.certFile !== !files.keyFile) throw new Error('a TLS certificate and its key go together; give both')
  return { concurrency, prefix, servers: urls.split(',').map(parseServer), folder: '', files }
}

/** Takes the secrets out of a URL, so that none can reach an error. */
export function parseServer(text: string): Server {
  try {
    const url = new URL(text.includes('://') ? text.trim() : `nats://${text.trim()}`)
    if (/^(nats|tls):$/.test(url.protocol) && url.hostname && !(url.pathname + url.search + url.hash).includes('@')) {
      const user = decodeURIComponent(url.username)
      const login = url.password ? { user, pass: decodeURIComponent(url.password) } : user ? { token: user } : {}
      const name = url.hostname.replace(/[[\]]/g, '')
      return { host: `${url.hostname}:${url.port || 4222}`, name, tls: url.protocol === 'tls:', login }
    }
  } catch {
    // The parser's own error would quote the token.
  }
  throw new Error(
    'the NATS URL must look like nats://TOKEN@HOST:PORT, with any special character in a token or password percent-encoded',
  )
}

function readable(given: string | undefined, variable: string): string | undefined {
  const path = given || process.env[variable]
  if (!path) return undefined
  try {
    accessSync(path, constants.R_OK)
  } catch (cause) {
    throw new Error(`cannot read ${path}; check ${variable}, or the option of that name`, { cause })
  }
  return resolve(path)
}

function dataFolder(given: string | undefined): string {
  const folder = given || process.env.RONDO_DATA
  if (folder) return resolve(folder)
  const state = process.env[process.platform === 'win32' ? 'LOCALAPPDATA' : 'XDG_STATE_HOME'] ?? ''
  return join(isAbsolute(state) ? state : join(homedir(), '.local', 'state'), 'rondo')
}
