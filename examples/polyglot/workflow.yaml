name: hotspots
description: Find the files of a git repository that change most, and those that change together.
roles:
  history:
    check: [sh, "${dir}/history.sh"]
    timeout: 1m
  # The other three name no kind, so workers elsewhere serve them: main.go, rank.py and report.ts.
  parse:
    meta:
      commits: integer
  rank:
    meta:
      hotspots:
        type: array
        items:
          type: object
          required: [path, commits, lines]
          properties:
            path: {type: string}
            commits: {type: integer}
            lines: {type: integer}
            partner: {type: string, description: The file that most often changes with it.}
  report:
    timeout: 1m
routes:
  START: history
  history:
    - {if: meta.ok, to: parse}
    - {fail: git log failed; run this in a git repository that has commits}
  parse:
    - {if: meta.commits > 0, to: rank}
    - {fail: no commit changes a text file}
  rank: report
  report: END
