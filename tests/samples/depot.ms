.ds LH Depot Manual
.ds CH
.ds RH %
.ds CF Internal use only
.nr LL 4.2i
.nr LT 4.2i
.nr PSINCR 2p
.nr GROWPS 3
.TL
Depot Manual
.LP
Written by Zo\[:e] M\[:u]ller for the office in Besan\[,c]on.
.NH
Roles
.XS
Roles
.XE
.LP
Each role has its own permissions, and the administrator's configuration determines the responsibilities of every representative in international transportation.
.TS
allbox;
l l l l.
Role	Read	Write	Delete
Driver	yes		
Porter		yes	
Keeper			yes
.TE
.bp
.NH
Functions
.XS
Functions
.XE
.IP "\fBparcel_weigh\fP (handle)"
.XS
parcel_weigh
.XE
Returns the weight of the parcel in grams, without its wrapping.
.IP "\fBparcel_reroute\fP (handle, depot)"
.XS
parcel_reroute
.XE
Sends the parcel to another depot, and tells the driver.
.bp
.NH
Nightly job
.XS
Nightly job
.XE
.LP
Start it like this:
.DS
.ft CR
# See what would be sent.
for each in north south; do
    depot send \-\-dry\-run $each
done
.ft
.DE
.bp
.NH
Complaints
.XS
Complaints
.XE
.LP
Write to the keeper.
.TC
