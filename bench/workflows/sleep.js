export const meta = { name: 'sleep', description: 'Sleep for an hour' }

phase('Asleep')
await new Promise((done) => setTimeout(done, 3_600_000))
