"""Words that people and manuals use for the same thing. Model-written, from the general vocabulary of software."""

from functools import cache

from kbstore.extract.terms import stem

# On each line, a word before the colon also finds those after it. With no colon, each word finds the others.
_GROUPS = """
delete remove drop
erase wipe purge rid: delete remove
folder directory
subfolder subdirectory
ram: memory
repo repository
db database
config configuration
setting option
param arg: parameter argument
parameter argument
flag switch: option
env environment
var variable
func: function
dict dictionary
str: string
int integer
bool boolean
char character
lib library
app application
auth authentication
login signin: authenticate authentication
logout signout
credential password
admin administrator
doc docs: documentation
info information
stats statistics
temp temporary
max maximum
min minimum
maximum: limit
regex regexp: regular pattern
async asynchronous
sync synchronous
cli: command
terminal console shell
url uri
id identifier
email mail
picture photo: image
charset encoding
accent accented: unicode
ssl tls https
cert certificate
crypto encrypt
speed speedup faster slow slower quick: performance fast
huge big large
tiny: small
lots: many
begin start
launch: start run
run execute
call invoke
kill terminate
stop halt quit: terminate exit
abort cancel
pause suspend
resume continue
restart reboot
hang freeze stuck: block deadlock
crash: fail error
error exception
throw raise
catch: handle except
bug: error
undo revert rollback
recover restore
lost lose missing
broken damaged corrupt
repair: recover
change modify
edit: change modify
upgrade update
rename move
add append
create: add
build compile
generate create
copy duplicate
twice doubled: duplicate multiple
repeated: duplicate
unique distinct
combine merge
join concatenate
split separate
sort order
search lookup
filter: match
skip ignore
exclude omit: ignore skip
hide hidden
disable deactivate
enable activate
allow permit
forbid deny prevent
block blocked: ban prevent
avoid prevent
restrict limit
throttle: limit rate
permission privilege
check verify validate
detect determine
discover: find detect
decide: determine
choose select
print display output
log logging
save store
persist: store save
remember: store cache
load read
download fetch
retrieve fetch
upload: send
send transmit
transfer: copy
export dump
convert transform
parse decode
serialize dump
compress zip gzip
extract unpack unzip
replace substitute
overwrite override
empty blank
null none
clear reset
clean cleanup
free release
size length
count number
row record
column field
item element entry
list array
map mapping
text string
newline: line
whitespace space
uppercase lowercase: case
date timestamp
timezone: zone
delay wait sleep
timeout: expire
expire expiry expiration
schedule periodic cron
daily hourly weekly: periodic interval
latest newest recent
previous earlier prior
oldest: old
parallel concurrent simultaneous
background: daemon
job task
core processor: cpu
disk: storage space
machine computer: host system
site website
webpage: page
visitor: client user
browser chrome firefox
network internet
offline: network
script program
package module
plugin extension addon
hook callback
handler callback
helper utility
wrapper decorator
inherit subclass
loop iterate
nested recursive
template skeleton boilerplate
example sample
debug troubleshoot
trace traceback
monitor track
measure profile
mock stub fake
install setup
uninstall: remove
deploy: production
distribute ship
dependency requirement
backup: dump
migrate migration
custom customize
automatic automatically auto
random jitter
secret: key
retry attempt
rotate rollover
grow increase
shrink reduce
redirect forward
private: internal
compare difference diff
equal identical
""".strip()


@cache
def _by_stem() -> dict[str, tuple[str, ...]]:
    related: dict[str, dict[str, str]] = {}
    for line in _GROUPS.splitlines():
        askers, _, answers = line.partition(":")
        for word in askers.split():
            others = {stem(other): other for other in (answers or askers).split() if stem(other) != stem(word)}
            related.setdefault(stem(word), {}).update(others)
    return {key: tuple(others.values()) for key, others in related.items()}


def related_words(word_stem: str) -> tuple[str, ...]:
    return _by_stem().get(word_stem, ())
