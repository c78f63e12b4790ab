use sandrill_config::Diagnostic;

use super::*;

fn flagged(text: &str, flags: &str) -> Result<Config, Diagnostic> {
    let mut config = read(text);
    let applied = config.apply_flags(&shlex::split(flags).unwrap());
    assert!(applied.is_ok() || config == read(text), "a failure changed the configuration");
    applied.map(|()| config)
}

#[test]
fn flags_mean_what_the_fields_do() {
    for (flags, text) in [
        ("-qeNt5 -Mr", "log_level: WARNING keep_env: true clone_newnet: false time_limit: 5 mode: RERUN"),
        ("--cwd=/a=b --hostn h -E A=1 --env B", "cwd: '/a=b' hostname: 'h' envar: ['A=1', 'B']"),
        ("--rlimit_as=INF --rlimit_nproc 0x10", "rlimit_as_type: INF rlimit_nproc: 16 rlimit_nproc_type: VALUE"),
        ("-p 80 --nice_level -5 --cap CAP_BPF", "port: 80 mode: LISTEN nice_level: -5 cap: 'CAP_BPF'"),
        ("-L 3 -l log --user_net", "log_file: 'log' user_net {}"),
        ("-u 1 -G 0:9:2", "uidmap {inside_id:'1'} gidmap {inside_id:'0' outside_id:'9' count:2 use_newidmap:t}"),
        ("-R /a -B /b:/c", "mount {src:'/a' dst:'/a' is_bind:t} mount {src:'/b' dst:'/c' is_bind:t rw:t}"),
        ("-T /t", "mount {dst:'/t' fstype:'tmpfs' options:'size=4194304' rw:t is_dir:t}"),
        ("-m none:/o:overlay:lowerdir=a:b", "mount {src:'none' dst:'/o' fstype:'overlay' options:'lowerdir=a:b' rw:t}"),
        ("-s /a:/b", "mount {src:'/a' dst:'/b' is_symlink:t rw:t}"),
        ("--execute_fd -- /bin/sh -c --rw", "exec_bin {path:'/bin/sh' arg:['-c', '--rw'] exec_fd:t}"),
    ] {
        assert_eq!(flagged("# none", flags).unwrap(), read(text), "{flags}");
    }
}

#[test]
fn a_path_in_the_file_outlasts_the_callers_program() {
    let file = "exec_bin { path: '/a' arg: 'x' }";
    assert_eq!(flagged(file, "-- /b y").unwrap(), read("exec_bin { path: '/a' arg0: '/b' arg: 'y' }"));
    assert_eq!(flagged(file, "-x /b").unwrap(), read("exec_bin { path: '/b' arg0: '/a' arg: 'x' }"));
}

#[test]
fn the_root_comes_first_and_procfs_last_also_when_written() {
    let config = flagged("mount { dst: '/a' }", "--proc_path /p --proc_rw -R /b -c /srv --rw").unwrap();
    let mounts: Vec<_> = config.mounts().into_iter().map(|mount| (mount.dst, mount.rw)).collect();
    assert_eq!(mounts, [("/", true), ("/a", false), ("/b", false), ("/p", true)].map(|(dst, rw)| (dst.into(), rw)));
    assert_eq!(read(&config.to_text()).mounts(), config.mounts());
    assert_eq!(flagged("mount_proc: true", "--disable_proc").unwrap().mounts(), []);
    let config = flagged("clone_newns: false", "-c /srv --rw --experimental_mnt new").unwrap();
    assert_eq!(config.to_flags(), ["--chroot=/srv", "--rw", "--experimental_mnt=new"]);
}

#[test]
fn a_replaced_value_loses_its_line() {
    let config = flagged("time_limit: 1\nseccomp_string: 'a'", "-t 2 --seccomp_string b").unwrap();
    assert_eq!((config.line_of("time_limit"), config.seccomp_line(1), config.seccomp_line(2)), (None, Some(2), None));
}

#[test]
fn each_bad_flag_gets_a_hint() {
    for (flags, hint) in [
        ("-e --time_limt 1", "`--time_limit`"),
        ("--bind /a", "--bindmount_ro"),
        ("-Z", "two dashes"),
        ("--cwd", "VALUE"),
        ("--rw=1", "alone"),
        ("-t soon", "seconds"),
        ("--rlimit_as 1G", "inf"),
        ("--cap CAP_PTRACE", "CAP_SYS_PTRACE"),
        ("-M x", "once"),
        ("-B ''", "unset"),
        ("-C other.cfg", "follow"),
    ] {
        let message = flagged("# none", flags).unwrap_err();
        assert!(message.hint.contains(hint), "{message}");
    }
}
