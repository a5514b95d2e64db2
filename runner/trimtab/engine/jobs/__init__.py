"""The processes behind both engines. The runner's own process imports none of this.

fork server     one for the engine; forks a keeper for each job
  keeper        outlives everything below it, and kills what is left
    companion   the run's own process, which gives the job and takes its events
    recorder    ansible-runner: turns Ansible's output into events and artifacts
      play      `ansible-playbook`, started afresh (cold) or forked (warm)
"""
