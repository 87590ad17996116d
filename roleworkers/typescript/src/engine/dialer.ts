import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { connect, credsAuthenticator, type NatsConnection } from '@nats-io/transport-node'
import { parseServer, type Server, type Settings } from '../settings.js'

/** The bus is there, and waiting will not make it accept us. */
export class Refused extends Error {}

/** Finds the bus and makes one connection to it. No secret is in any of its errors. */
export class Dialer {
  private discovered: Server[] = []

  constructor(private readonly settings: Settings) {}

  get embedded(): boolean {
    return !this.settings.servers.length
  }

  /** Tries each server once. */
  async dial(): Promise<NatsConnection> {
    const servers = this.embedded ? [this.hosted()] : [...this.settings.servers, ...this.discovered]
    let failure: Error | undefined
    while (servers.length) {
      for (const server of servers.splice(Math.floor(Math.random() * servers.length), 1)) {
        try {
          return await this.connect(server)
        } catch (error) {
          if (!(failure instanceof Refused)) failure = explain(server.host, error)
        }
      }
    }
    throw failure
  }

  /** Remembers the other servers that a connection has heard of. */
  noteCluster(hosts: string[] | undefined): void {
    const [first] = this.settings.servers
    if (first && hosts?.length) this.discovered = hosts.map((host) => ({ ...first, host }))
  }

  private hosted(): Server {
    const { folder } = this.settings
    try {
      return parseServer(readFileSync(join(folder, 'url'), 'utf8'))
    } catch {
      throw new Error(`no embedded bus is running in ${folder}; start one with: rondo serve, or set RONDO_NATS`)
    }
  }

  private connect(server: Server): Promise<NatsConnection> {
    const { creds, ...pem } = this.settings.files
    // Without a host, the client checks the certificate of an IP address against the name "localhost".
    const tls = { ...pem, host: server.name }
    return connect({
      servers: server.host,
      name: 'rondo-worker',
      reconnect: false, // The client would go back to the old URL, and send stale acks and pulls there.
      timeout: 4000,
      noAsyncTraces: true, // Or each request would make an Error.
      pingInterval: 2000, // A frozen server is noticed well within the 15 s that a holder may be silent.
      maxPingOut: 3,
      ...server.login,
      ...(creds && { authenticator: credsAuthenticator(readFileSync(creds)) }),
      ...((server.tls || pem.caFile || pem.certFile) && { tls }),
    })
  }
}

function explain(host: string, error: unknown): Error {
  const words = error instanceof Error ? error.message : String(error)
  if (/authorization|authentication (expired|revoked)/i.test(words)) {
    return new Refused(
      `the bus at ${host} refused the credentials; give its token as nats://TOKEN@HOST:PORT, ` +
        'a user as nats://USER:PASSWORD@HOST:PORT, or a credentials file',
    )
  }
  if (/certificate/i.test(words) && !/alert/.test(words)) {
    return new Refused(`cannot trust the bus at ${host}: ${words}; give the certificate of its authority as the TLS CA`)
  }
  return new Error(`cannot connect to the bus at ${host}: ${words}`)
}
