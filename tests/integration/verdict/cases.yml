---
# Each case is one run of ansible-playbook. `expect` lists each failure in order, as
# "task: handling". Cases that end in success share a run where they can, to start Ansible less.
handled failures:
  code: 0
  expect:
    - "ignored task: ignored"
    - "ignored block: ignored"
    - "once: rescued"
    - "twice: rescued"
    - "inner: rescued"
    - "inner rescue: rescued"
    - "no inner rescue: rescued"
    - "inner always: rescued"
    - "loop: rescued"
    - "included: rescued"
    - "imported: rescued"
    - "role task: rescued"
    - "before included rescue: rescued"
    - "handler: rescued"
    - "until: rescued"
    - "failed_when: ignored"
    - "before meta rescue: rescued"
  files:
    included.yml: [{name: included, fail: {}}]
    imported.yml: [{name: imported, fail: {}}]
    fine.yml: [{debug: {}}]
    roles/failing/tasks/main.yml: [{name: role task, fail: {}}]
  plays:
    - hosts: localhost
      handlers: [{name: handler, fail: {}}]
      tasks:
        - {name: ignored task, fail: {}, ignore_errors: true}
        - {block: [{name: ignored block, fail: {}}], ignore_errors: true}
        - {block: [{name: once, fail: {}}], rescue: [{debug: {}}]}
        - {block: [{name: twice, fail: {}}], rescue: [{debug: {}}]}
        - block:
            - {block: [{name: inner, fail: {}}], rescue: [{name: inner rescue, fail: {}}]}
          rescue: [{debug: {}}]
        - block:
            - {block: [{name: no inner rescue, fail: {}}], always: [{name: inner always, fail: {}}]}
          rescue: [{debug: {}}]
        - {block: [{name: loop, fail: {}, loop: [1, 2]}], rescue: [{debug: {}}]}
        - {block: [{include_tasks: included.yml}], rescue: [{debug: {}}]}
        - {block: [{import_tasks: imported.yml}], rescue: [{debug: {}}]}
        - {block: [{include_role: {name: failing}}], rescue: [{debug: {}}]}
        - {block: [{name: before included rescue, fail: {}}], rescue: [{import_tasks: fine.yml}]}
        - block:
            - {debug: {}, changed_when: true, notify: handler}
            - {meta: flush_handlers}
          rescue: [{debug: {}}]
        - block: [{name: until, debug: {}, until: false, retries: 1, delay: 0}]
          rescue: [{debug: {}, when: false}]
        - {name: failed_when, debug: {}, failed_when: true, ignore_errors: true}
        - {name: not failed, fail: {}, failed_when: false}
        - {block: [{name: before meta rescue, fail: {}}], rescue: [{meta: noop}]}
        - {meta: end_play}
        - {name: never, fail: {}}

failure inside rescue:
  code: 2
  expect: ["first: rescued", "second: fatal", "in always: rescued"]
  message: 'second \(.*play.yml:\d+\): two'
  tasks:
    - block: [{name: first, fail: {msg: one}}]
      rescue:
        - block: [{name: second, fail: {msg: two}}]
          always: [{debug: {}}]
      always:
        - {block: [{name: in always, fail: {}}], rescue: [{debug: {}}]}

failure after a rescued one:
  code: 2
  expect: ["first: rescued", "second: fatal"]
  message: 'second \(.*play.yml:\d+\): item a; item b'
  tasks:
    - {block: [{name: first, fail: {msg: one}}], rescue: [{debug: {}}]}
    - {name: second, fail: {msg: "item {{ item }}"}, loop: [a, b]}

always without rescue, failed_when, until and no_log:
  code: 2
  expect: ["condition: fatal", "retried: fatal", "hidden: fatal"]
  message: 'condition \(.*\): .+\nretried \(.*\): .+\nhidden \(.*play.yml:\d+\) failed'
  tasks:
    - block:
        - block: [{name: condition, set_fact: {a: 1}, failed_when: true}]
          always: [{name: retried, set_fact: {a: 1}, until: false, retries: 1, delay: 0}]
      always: [{name: hidden, fail: {msg: hunter2}, no_log: true}]

failing handler:
  code: 2
  expect: ["first: rescued", "handler: fatal"]
  plays:
    - hosts: localhost
      handlers: [{name: handler, fail: {}}]
      tasks:
        - block: [{debug: {}, changed_when: true, notify: handler}, {name: first, fail: {}}]
          rescue: [{debug: {}}]

rescued missing include:
  code: 0
  expect: ["missing: rescued"]
  tasks:
    - {block: [{name: missing, include_tasks: nowhere.yml}], rescue: [{debug: {}}]}

rescued run_once under max_fail_percentage:
  code: 0
  expect: ["once: rescued"]
  plays:
    - hosts: localhost
      max_fail_percentage: 0
      tasks:
        - {block: [{name: once, fail: {}, run_once: true}], rescue: [{debug: {}}]}

rescued run_once under max_fail_percentage on two hosts:
  code: 2
  hosts: [a, b]
  expect: ["once: rescued"]
  plays:
    - hosts: a,b
      max_fail_percentage: 0
      tasks:
        - {block: [{name: once, fail: {}, run_once: true}], rescue: [{debug: {}}]}

unreachable:
  code: 4
  expect: ["tolerated: ignored", "lost: fatal"]
  message: 'lost \(.*\): .+'
  tasks:
    - {name: tolerated, ping: {}, vars: {ansible_connection: lost}, ignore_unreachable: true}
    - block: [{name: lost, ping: {}, vars: {ansible_connection: lost}}]
      rescue: [{debug: {}}]

ignore_unreachable and end_host:
  code: 0
  expect: ["tolerated: ignored"]
  tasks:
    - {name: tolerated, ping: {}, vars: {ansible_connection: lost}, ignore_unreachable: true}
    - {meta: end_host}
    - {name: never, fail: {}}

several hosts and plays:
  code: 2
  hosts: [a, b]
  expect: ["on a: rescued", "on b: fatal"]
  message: 'on b \(.*\) on b: Failed as requested from task'
  plays:
    - hosts: a,b
      tasks:
        - {block: [{name: on a, fail: {}, when: inventory_hostname == "a"}], rescue: [{debug: {}}]}
        - {name: on b, fail: {}, when: inventory_hostname == "b"}
    - hosts: a,b
      tasks: [{debug: {}}]

any_errors_fatal:
  code: 2
  hosts: [a, b]
  expect: ["on a: fatal"]
  plays:
    - hosts: a,b
      any_errors_fatal: true
      tasks: [{name: on a, fail: {}, when: inventory_hostname == "a"}, {name: never, fail: {}}]

clear_host_errors:
  code: 0
  hosts: [a, b]
  expect: ["on a: ignored"]
  plays:
    - hosts: a,b
      tasks:
        - {name: on a, fail: {}, when: inventory_hostname == "a"}
        - {meta: clear_host_errors}
    - hosts: a,b
      tasks: [{debug: {}}]

failure after clear_host_errors:
  code: 2
  hosts: [a, b]
  expect: ["cleared: ignored", "later: fatal"]
  plays:
    - hosts: a,b
      tasks:
        - {name: cleared, fail: {}, when: inventory_hostname == "a"}
        - {meta: clear_host_errors}
    - hosts: a
      tasks: [{name: later, fail: {}}]

syntax error:
  code: 4
  expect: []
  message: '(?s)(?!.*hunter2).*(YAML|Syntax).*play.yml.*'
  text: "- hosts: localhost\n  vars: {password: hunter2}\n  tasks: [\n"

missing role:
  code: 1
  expect: []
  message: "[Tt]he role 'nowhere' was not found.*"
  plays: [{hosts: localhost, roles: [nowhere]}]

missing module in an included file:
  code: 4
  expect: ["first: rescued"]
  message: "couldn't resolve module/action 'no_such_module'.*late.yml.*the last task was late .*"
  files:
    late.yml: [{no_such_module: {}}]
  tasks:
    - {block: [{name: first, fail: {}}], rescue: [{debug: {}}]}
    - {name: late, include_tasks: late.yml}
