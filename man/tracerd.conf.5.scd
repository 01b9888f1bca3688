tracerd.conf(5)

# NAME

tracerd.conf - settings and standing sessions of tracerd

# SYNOPSIS

/etc/tracerd/tracerd.conf++
/etc/tracerd/tracerd.conf.d/\*.conf

# DESCRIPTION

The main file is read first, then the drop-ins in order of name. Sections of
the same name are merged. A repeated key adds to a list or replaces any other
value, and an empty value restores the default.

The syntax is INI, in UTF-8. A comment starts with *#* or *;*, at the start of a
line or after white space. A value may stand in quotes, which keep such text in
it. Keys may have any case, and *\_* for *-*.

Sizes take K, M or G, which are powers of 1024. Durations take us, ms, s, m, h,
d, w or month; M is a minute, and gets a warning.
Switches take *yes* or *no*. *none* turns a limit off. Paths are absolute.

*tracerd --check* validates the files. A reload starts, stops or restarts only
the sessions that changed, and changes nothing if a file is wrong. A new
*socket*, *data-dir* or *group* needs a restart.

# [daemon]

*socket =* _PATH_
	Where to listen. Under systemd, tracerd.socket decides this.

*data-dir =* _PATH_
	Where to keep recordings. Under systemd, another place than
	/var/lib/tracerd also needs *ReadWritePaths=* in tracerd.service.

*group =* _NAME_
	Who may use the socket and read the data, beside root and the daemon's own
	user. The default is *tracer*.

*min-free =* _SIZE_
	Sessions pause while the disk has less room. The default is 256M.

*max-size =* _SIZE_
	The oldest files are deleted to keep the data directory, binaries included,
	within this. The default is none.

*store-size =* _SIZE_
	The most that the copies of binaries may take. A binary that does not fit
	is reported, and has names only while it stays in place. The default,
	*auto*, is half of *max-size*, or 4G without one.

*max-sessions =* _N_
	How many sessions may be active. The default is 256.

*on-file =* _PATH_
	A program to run, without a shell, with the path of each closed file. The
	session's name is in *TRACERD_SESSION*. If it exits with 75, the file is kept
	and offered again later.

*on-file-timeout =* _TIME_
	How long that program may take. The default is 5m.

*on-file-capabilities =* _NAME_...
	The daemon's capabilities that the program keeps, such as
	*CAP_DAC_READ_SEARCH*, or *all*. By default it has none, even under a daemon
	that runs as root.

*query-timeout =* _TIME_, *query-memory =* _SIZE_
	How much time and memory the answer to one *Report* or *History* request may
	take. The defaults are 2m and 1G.

*fleet =* _URL_
	A ClickHouse database, as http[s]://_HOST_:_PORT_/_DATABASE_, to which *tracectl push*
	sends each closed file. That child has no capabilities, and *query-memory* bounds
	it. A file that can't be sent is tried again until it is pruned.

*fleet-credentials =* _PATH_, *fleet-ca =* _PATH_
	A file with one line, _USER_:_PASSWORD_, and a file of the certificates to trust in
	place of the system's. The daemon's user must be able to read both.

*metrics-file =* _PATH_
	A file to keep up to date with metrics in Prometheus's text format.

# [session NAME]

A session that the daemon keeps up. The keys are the session options of
*tracectl*(1), without their dashes, and a target is required. Removing the
section stops the session and keeps its files. One that fails is tried again,
at growing intervals, unless its target is a pid or tid.

# EXAMPLE

```
[daemon]
max-size = 20G

[session web]
unit = nginx.service
keep-for = 7d

[session database]
unit = postgresql@15-main.service
mode = ring
trigger = crash
trigger = pressure:io>20%
```

# SEE ALSO

*tracerd*(8), *tracectl*(1)
