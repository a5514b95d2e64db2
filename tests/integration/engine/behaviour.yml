---
# Run on both engines, whose events must be the same. Most tasks here would show state leaking from
# one task to the next, or the fast path doing something that only the ordinary one can do.
- name: Tasks that stay on the fast path
  hosts: localhost
  vars:
    numbers: [1, 2]
    nested: {inner: {list: [a]}}
    backslash: "{{ 'a\\\\1' | regex_replace('(a)', '\\1\\1') }}"
    twice: first
    twice: second # draws a warning, in every run
  handlers:
    - {name: Handler, debug: {msg: "handled {{ numbers }}"}}
  tasks:
    - {name: Change a list in a template, debug: {msg: "{{ numbers.append(3) }}{{ nested.inner.list.pop() }}"}}
    - {name: Change a list through hostvars, debug: {msg: "{{ hostvars.localhost.group_names.append('x') }}"}}
    - {name: Keep a fact, set_fact: {fact: {list: [1]}}, register: kept}
    - {name: Change the fact, debug: {msg: "{{ fact.list.append(2) }}{{ kept.ansible_facts.clear() }}"}}
    - {name: Change all through vars, debug: {msg: "{{ vars.numbers.append(4) }}{{ vars.fact.list.append(5) }}"}}
    - {name: Unchanged, debug: {msg: "{{ [numbers, nested, fact, kept.ansible_facts, group_names] }}"}}

    - name: A block's keywords are templated for each task
      environment: {COLOUR: "{{ colour }}"}
      ignore_errors: "{{ colour == 'red' }}"
      block:
        - {name: Red, shell: echo $COLOUR; false, vars: {colour: red}}
        - name: Blue
          shell: {cmd: 'echo "$COLOUR|$A|$B|$C"', chdir: /}
          environment: {A: "a 'b' $c é", B: 1, C: true}
          vars: {colour: blue}
    - {name: No colour, shell: 'echo "[$COLOUR]" $PWD; umask; cat', notify: Handler}
    - {meta: flush_handlers}
    - {name: Notify again, set_fact: {numbers: [9]}, changed_when: true, notify: Handler}

    - {name: Loop, debug: {msg: "{{ n }} {{ ansible_loop.index }}"}, loop: [a, b], loop_control: {loop_var: n, extended: true}, register: looped}
    - {name: Loop with a lookup, set_fact: {total: "{{ total | default(0) | int + item | int }}"}, with_sequence: 1-3}
    - {name: After the loops, debug: {msg: "{{ [n | default('gone'), item | default('gone'), total, looped.results | length] }}"}}
    - {name: Hidden, set_fact: {word: "hunter{{ item + 1 }}"}, loop: [1], no_log: true, register: hidden}
    - {name: Hidden but registered, assert: {that: "'hunter2' in hidden.results[0].ansible_facts.word"}}
    - {name: Retry, shell: "echo >> {{ scratch }}/tries; wc -l < {{ scratch }}/tries", register: tries, until: tries.stdout | int == 2, delay: 0}
    - {name: Check mode, command: "touch {{ scratch }}/never", check_mode: true}
    - {name: Undefined, debug: {msg: "{{ nowhere.at.all }}"}, ignore_errors: true}
    - {name: Bad filter, debug: {msg: "{{ 1 | no_such_filter }}"}, ignore_errors: true}
    - {name: Bad arguments, ping: {nonsense: 1}, ignore_errors: true}
    - {name: Module crashes, ping: {data: crash}, register: crashed, failed_when: false, no_log: true}
    - {name: After the crash, debug: {msg: "{{ 'boom' in crashed | string }}"}}
    - {name: Backslashes, debug: {msg: "{{ backslash }}"}, when: "'a1' is match('a\\\\d')"}
    - name: Text that looks like data
      debug: {msg: ["{{ {'a': [true, none]} | to_json }} ", "[{{ 1 }}, (2, 3)]", "[{{ 'name' }}]", "{{ {1: numbers} }}"]}
    - {name: Unsafe text, debug: {msg: "{{ [unsafe, {'in': unsafe}] }}"}}
    - {name: Salt a, set_fact: {salt_a: "{{ [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13] | shuffle }}"}, no_log: true}
    - {name: Salt b, set_fact: {salt_b: "{{ [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13] | shuffle }}"}, no_log: true}
    - {name: Constants are not folded once for all, assert: {that: salt_a != salt_b}}

    - {name: Read them, include_vars: "{{ scratch }}/vars.yml"}
    - {name: Rewrite them, template: {src: vars.j2, dest: "{{ scratch }}/vars.yml"}, diff: true}
    - {name: Read them again, include_vars: "{{ scratch }}/vars.yml"}
    - {name: Other syntax, debug: {msg: "{{ lookup('template', 'vars.j2', variable_start_string='[[', variable_end_string=']]') }}"}}
    - {name: Include, include_tasks: {file: included.yml, apply: {vars: {applied: "{{ item }}"}}}, loop: [x, y]}
    - {name: Role, include_role: {name: greeter}, vars: {whom: "{{ item }}"}, loop: [x, y]}
    - {name: Delegate, debug: {msg: here}, delegate_to: localhost, run_once: true}

- name: Tasks that leave it
  hosts: localhost
  tags: ordinary
  tasks:
    - {name: Own filter, debug: {msg: "{{ 'a' | counted }}"}}
    - {name: Own filter again, debug: {msg: "{{ 'a' | counted }} {{ lookup('env', 'LEAKED') }}"}}
    - name: Own filter late in a loop
      shell: "echo {{ item | counted if item == 'b' else item }} >> {{ scratch }}/once; cat {{ scratch }}/once"
      loop: [a, b]
    - {name: Own lookup, debug: {msg: "{{ lookup('meddling') }}"}}
    - {name: Own action under a builtin's name, set_stats: {}}
    - {name: Own module, echo: {text: "é {{ unsafe }}"}}
    - {name: Nothing leaked, shell: 'echo "[$LEAKED]" $PWD; umask'}
    - {name: Timeout, command: sleep 30, timeout: 1, ignore_errors: true, no_log: true, register: timed}
    - {name: Timed out, debug: {msg: "{{ timed.timedout.period }}"}}
    - {name: Async, command: echo async, async: 60, poll: 1, no_log: true, register: waited}
    - {name: Waited, debug: {msg: "{{ waited.stdout }}"}}
    - {name: Become, command: printenv BECAME, become: true, become_method: pretend, become_user: other, vars: {ansible_pipelining: true}}
    - {name: Interpreter, command: printenv WRAPPED, vars: {ansible_python_interpreter: "{{ playbook_dir }}/python"}}
    - {name: Start-up variable, command: printenv PYTHONHASHSEED, environment: {PYTHONHASHSEED: "7"}}
    - {name: Add a host, add_host: {name: added}}
    - {name: Hosts, debug: {msg: "{{ groups.all }}"}}
