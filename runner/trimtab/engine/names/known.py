"""The variables that mean something to a supported ansible-core. A test holds these to each one."""

import re

CONTESTED = "_ansible_trimtab_contested"
"""The variable that carries spec keys to `guard`: by name, the `value` and a `refusal` to show."""

_IN_EVERY_TASK = "environment groups play_hosts playbook_dir role_names"
_IN_SOME_PLACES = """
    role_name role_path role_uuid template_destpath template_fullpath template_host template_mtime
    template_path template_run_date template_uid _task
"""
ALWAYS_SHADOWED = frozenset(_IN_EVERY_TASK.split())
SHADOWED = ALWAYS_SHADOWED | frozenset(_IN_SOME_PLACES.split())
"""Ansible sets these over an extra var."""

_FUNCTIONS = "cycler dict joiner lipsum lookup namespace now q query range undef"
FUNCTIONS = frozenset(_FUNCTIONS.split())
"""An extra var hides these functions of Jinja's."""

_UNPREFIXED = """
    group_names hostvars inventory_dir inventory_file inventory_hostname inventory_hostname_short
    omit vars
"""
_OF_THE_PLAY = """
    check_mode collection_name config_file current_hosts delegated_host delegated_vars
    dependent_role_names diff_mode facts failed_hosts failed_result failed_task forks
    included_var_files index_var inventory_sources limit loop loop_var managed parent_role_names
    parent_role_paths play_batch play_hosts play_hosts_all play_name play_role_names
    playbook_python role_name role_names run_tags search_path skip_tags verbosity version
"""
_OF_CONNECTIONS = """
    admin_users async_dir async_path become common_remote_group connection connection_user
    control_path control_path_dir docker_extra_args host host_key_checking
    local_become_strip_preamble local_become_success_timeout network_os password pipelining port
    private_key private_key_file private_key_passphrase remote_tmp rsync_path runas_flags runas_pass
    runas_user scp_executable scp_extra_args sftp_batch_mode sftp_executable sftp_extra_args
    shell_allow_world_readable_temp shell_executable shell_type socket ssh_args ssh_common_args
    ssh_executable ssh_extra_args ssh_host ssh_pass ssh_password ssh_password_mechanism
    ssh_pipelining ssh_pkcs11_provider ssh_port ssh_private_key ssh_private_key_file
    ssh_private_key_passphrase ssh_retries ssh_timeout ssh_transfer_method ssh_use_tty ssh_user
    ssh_verbosity sshpass_prompt su_exe su_flags su_pass su_prompt_l10n su_user sudo_chdir sudo_exe
    sudo_flags sudo_pass sudo_user system_tmpdirs timeout user
"""
_OF_SETTINGS = """
    deprecation_warnings display_skipped_hosts facts_modules facts_parallel group_priority
    inject_invocation interpreter_python_fallback module_compression no_target_syslog package_use
    python_module_rlimit_nofile syslog_facility target_log_info win_async_startup_timeout
    worker_session_isolation
"""
_FACTS = """
    all_ipv4_addresses all_ipv6_addresses apparmor architecture bios_date bios_vendor bios_version
    board_asset_tag board_name board_serial board_vendor board_version chassis_asset_tag
    chassis_serial chassis_vendor chassis_version cmdline date_time default_ipv4 default_ipv6
    device_links devices distribution distribution_cpe_name distribution_file_parsed
    distribution_file_path distribution_file_variety distribution_major_version
    distribution_minor_version distribution_release distribution_version dns domain
    effective_group_id effective_user_id env eth0 fibre_channel_wwn fips flags form_factor fqdn
    hostname hostnqn interfaces is_chroot iscsi_iqn kernel kernel_version lo loadavg local
    locally_reachable_ips lsb lvm machine machine_id memfree_mb memory_mb memtotal_mb mounts
    nodename os_family pkg_mgr proc_cmdline processor processor_cores processor_count
    processor_nproc processor_threads_per_core processor_vcpus product_name product_serial
    product_uuid product_version python python_version real_group_id real_user_id selinux
    selinux_python_present service_mgr swapfree_mb swaptotal_mb system system_capabilities
    system_capabilities_enforced system_vendor systemd uptime_seconds user_dir user_gecos user_gid
    user_id user_shell user_uid userspace_architecture userspace_bits virtualization_role
    virtualization_tech_guest virtualization_tech_host virtualization_type
"""
_RESERVED = frozenset(_UNPREFIXED.split()) | {
    f"ansible_{name}" for name in (_OF_THE_PLAY + _OF_CONNECTIONS + _OF_SETTINGS + _FACTS).split()
}
_FAMILIES = re.compile(
    r"_+ansible_.*"
    r"|ansible_(become|discovered_interpreter|lookup_url|paramiko|psrp|ssh_host_key|winrm)_.*"
    r"|ansible_.*_interpreter",
    re.DOTALL,
)


def is_reserved(name: str) -> bool:
    """Whether an extra var of this name would steer ansible-core, or replace what it reports."""
    return name in _RESERVED or bool(_FAMILIES.fullmatch(name))


def may_be_reserved(name: str) -> bool:
    """Whether it is reserved, or a plugin that is installed may have reserved it."""
    return name.startswith("ansible_") or is_reserved(name)
