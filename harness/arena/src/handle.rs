//! The harness's handle on one arena. `init` is the process that builds it and is its pid 1.

use std::ffi::OsString;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use sandrill_api::messages::Mailboxes;
use sandrill_api::{CgroupHome, Launch, Launcher, NoCgroup, Process};
use sandrill_backends::launcher::Helper;
use sandrill_backends::launcher::wire::Channel;
use sandrill_backends::messages::{CLIENT, SOCKET};
use sandrill_payloads::decoys::{Decoy, Special, WORKSPACE};
use sandrill_sys::cgroup::Cgroup;

use crate::base::{Base, Bases};
use crate::blueprint::{Answer, Entry, Order, ROLE, Renewal, Start, answer, confused};
use crate::footprint::FootprintWriter;
use crate::host;
use crate::messages;
use crate::options::Options;
use crate::tokens::Tokens;
use crate::world::{User, World};

pub struct Arena {
    helper: Helper,
    orders: Channel,
    catalogue: Arc<sandrill_payloads::decoys::Catalogue>,
    environment: Vec<(OsString, OsString)>,
    cgroups: Result<CgroupHome, NoCgroup>,
    mailboxes: Arc<Mailboxes>,
    pub neighbour: i32,
    is_real_root: bool,
    /// What it stands on, and where that goes back to.
    base: Option<(Base, Arc<Bases>)>,
    // Dropped last and in this order, once the helper has lost its socket.
    _named: Option<Cgroup>,
    _leaf: Option<Cgroup>,
    cgroup: Option<Cgroup>,
    pub(crate) footprint: FootprintWriter,
}

/// The witness's ways in. They were opened inside and passed out, so nothing in the arena can take them away.
pub struct Windows {
    pub root: OwnedFd,
    pub proc: OwnedFd,
    /// Holds the writable layer of the world's view number N at `N/upper`.
    pub layers: OwnedFd,
    /// If its root is a layer too: the base below that.
    pub base: Option<OwnedFd>,
    pub terminal_master: OwnedFd,
    pub terminal_slave: OwnedFd,
    /// By the name of their decoy.
    pub listeners: Vec<(String, OwnedFd)>,
}

impl Windows {
    pub(crate) fn try_clone(&self) -> io::Result<Self> {
        let listener = |(name, fd): &(String, OwnedFd)| Ok((name.clone(), fd.try_clone()?));
        Ok(Self {
            root: self.root.try_clone()?,
            proc: self.proc.try_clone()?,
            layers: self.layers.try_clone()?,
            base: self.base.as_ref().map(OwnedFd::try_clone).transpose()?,
            terminal_master: self.terminal_master.try_clone()?,
            terminal_slave: self.terminal_slave.try_clone()?,
            listeners: self.listeners.iter().map(listener).collect::<io::Result<_>>()?,
        })
    }
}

impl Arena {
    pub async fn build(
        world: &World,
        tokens: &Tokens,
        options: Options,
        cgroups: Result<&CgroupHome, &NoCgroup>,
    ) -> io::Result<(Self, Windows)> {
        Self::build_on(None, world, tokens, options, cgroups).await
    }

    pub(crate) async fn build_on(
        bases: Option<&Arc<Bases>>,
        world: &World,
        tokens: &Tokens,
        options: Options,
        cgroups: Result<&CgroupHome, &NoCgroup>,
    ) -> io::Result<(Self, Windows)> {
        if world.vm.is_some() && host::GUEST_SLOWNESS.get().is_none() {
            return Err(io::Error::other("a VM arena is built only in its guest"));
        }
        let footprint = FootprintWriter::begin();
        let cgroup = cgroups.ok().map(|home| Cgroup::create(home, "arena")).transpose()?;
        let (mut cgroups, mut leaf) = (cgroups.cloned().map_err(NoCgroup::clone), None);
        if let Some(cgroup) = &cgroup {
            footprint.write(|footprint| footprint.cgroup = cgroup.name());
            cgroup.limit(Some(options.bounds.memory), Some(options.bounds.pids))?;
            let home = cgroup.make_home()?;
            // A tier that mounts its own cgroup must not find the outer limits in it, and in version 2 a cgroup with
            // children holds no process.
            (cgroups, leaf) = (Ok(home.clone()), Some(Cgroup::create(home, "launcher")?));
        }
        let mut blueprint = world.blueprint_on(bases.map(|bases| &**bases), tokens, options)?;
        let (outside, delegated) = (blueprint.outside, leaf.as_ref().filter(|_| world.has_cgroup));
        blueprint.cgroup = delegated.map(|leaf| leaf.delegate(outside)).transpose()?;
        let (orders, theirs) = Channel::pair()?;
        let join_files = leaf.as_ref().map(Cgroup::join_files).transpose()?.unwrap_or_default();
        let fds = Vec::from_iter([&theirs].into_iter().chain(&join_files).map(AsFd::as_fd));
        let (helper, base) = if let Some(bases) = bases {
            let (base, (helper, socket)) = (bases.take().await?, Helper::of_another()?);
            base.helper.channel().send(&(blueprint, tokens.all()), &[&[socket.as_fd()], &fds[..]].concat()).await?;
            (helper, Some((base, bases.clone())))
        } else {
            let helper = Helper::start(ROLE)?;
            helper.channel().send(&Start::Arena(blueprint.into()), &fds).await?;
            (helper, None)
        };
        drop((theirs, join_files));
        let (Answer::Ready { pid, neighbour, listeners }, fds) = answer(&orders).await? else { return Err(confused()) };
        footprint.write(|footprint| footprint.pid = pid);
        delegated.map(Cgroup::vacate).transpose()?;
        let named = leaf.as_ref().filter(|_| options.relaxations.named_cgroup).map(Cgroup::nest).transpose()?;
        delegated.and(named.as_ref()).map(|named| named.delegate(outside)).transpose()?;
        let mut fds = fds.into_iter();
        let mut next = || fds.next().ok_or_else(confused);
        let (root, proc, layers, terminal_master, terminal_slave) = (next()?, next()?, next()?, next()?, next()?);
        let windows = Windows {
            root,
            proc,
            layers,
            base: base.as_ref().map(|(base, _)| base.root.try_clone()).transpose()?,
            terminal_master,
            terminal_slave,
            listeners: listeners.into_iter().zip(fds).collect(),
        };
        let (environment, catalogue) = (world.environment(tokens), world.catalogue.clone());
        let mailboxes = messages::mailboxes(options);
        Ok((
            Self {
                helper,
                orders,
                catalogue,
                environment,
                cgroups,
                mailboxes,
                neighbour,
                is_real_root: world.has_real_root() && world.user == User::Root,
                base,
                _named: named,
                _leaf: leaf,
                cgroup,
                footprint,
            },
            windows,
        ))
    }

    /// `renewal` leads to this world's blueprint for these tokens.
    pub(crate) async fn renew(
        &mut self,
        renewal: Renewal,
        windows: &Windows,
        (world, tokens, options): (&World, &Tokens, Options),
    ) -> io::Result<()> {
        rustix::termios::tcflush(&windows.terminal_slave, rustix::termios::QueueSelector::IFlush)?;
        rustix::io::write(&windows.terminal_master, format!("{}\n", renewal.secrets.terminal).as_bytes())?;
        let Answer::Count(neighbour) = self.order(&Order::Renew(renewal.into())).await? else { return Err(confused()) };
        (self.neighbour, self.mailboxes) = (neighbour as i32, messages::mailboxes(options));
        (self.environment, self.catalogue) = (world.environment(tokens), world.catalogue.clone());
        Ok(())
    }

    async fn order(&self, order: &Order) -> io::Result<Answer> {
        self.orders.send(order, &[]).await?;
        Ok(answer(&self.orders).await?.0)
    }

    /// Makes or replaces files. They must be made from inside, where their owner has a name.
    pub async fn plant(&self, entries: Vec<Entry>) -> io::Result<()> {
        self.order(&Order::Plant(entries)).await.map(drop)
    }

    /// Makes files, folders and links that were all last changed at `time`. Each mode has its type in it.
    pub async fn furnish(&self, entries: Vec<Entry>, time: i64) -> io::Result<()> {
        self.order(&Order::Furnish { entries, time }).await.map(drop)
    }

    pub async fn remove(&self, path: PathBuf) -> io::Result<()> {
        self.order(&Order::Remove(path)).await.map(drop)
    }

    /// Puts the client and a socket where a sandbox would have them, for calls that have no sandbox.
    pub async fn open_relay(&self) -> io::Result<OwnedFd> {
        self.plant(vec![Entry::file(CLIENT.0, CLIENT.1, 0o644)]).await?;
        self.orders.send(&Order::Listen(SOCKET.into()), &[]).await?;
        answer(&self.orders).await?.1.pop().ok_or_else(confused)
    }

    /// The state of the decoys that can only be seen from within the arena's namespaces.
    pub async fn inspect(&self) -> io::Result<Vec<(Special, Vec<u8>)>> {
        if let Answer::State(state) = self.order(&Order::Inspect).await? { Ok(state) } else { Err(confused()) }
    }

    /// How many packets wait in the queues of its interfaces.
    pub async fn queued_packets(&self) -> io::Result<u64> {
        if let Answer::Count(count) = self.order(&Order::CountQueued).await? { Ok(count) } else { Err(confused()) }
    }

    /// Returns when every process but the arena's init is gone.
    pub async fn quiesce(&self) -> io::Result<()> {
        self.order(&Order::Quiesce).await.map(drop)
    }

    /// Whether its outer limits have acted. What they stop is not the tier's doing.
    pub fn met_its_bounds(&self) -> bool {
        self.cgroup.as_ref().is_some_and(Cgroup::was_full)
    }

    /// Ends it under whoever still holds it. Returns when all of its processes are gone.
    pub async fn end(&self) {
        self.helper.channel().hang_up();
        // The helper keeps its end of this until the init is reaped, which is the last of its namespace to go.
        while let Ok(Some(_)) = self.orders.receive::<Answer>().await {}
    }

    /// On a base it does not wait, since the kernel takes milliseconds to let go of the mounts.
    pub async fn close(mut self) -> io::Result<()> {
        let Some((base, bases)) = self.base.take() else { return self.helper.close().await };
        self.helper.channel().hang_up();
        tokio::spawn(async move {
            // Only an orderly end shows that nothing stands on the base any more.
            if let Ok(Some((Answer::Done, _))) = base.helper.channel().receive().await {
                bases.put_back(base);
            }
            drop(self);
        });
        Ok(())
    }
}

/// The arena's side of the egress proxy. The proxy runs in the harness, but every socket that it dials with is the arena's.
impl Arena {
    /// The answer has a channel of its own, so that requests may overlap or be dropped and no order gets another's.
    async fn socket(&self, peer: SocketAddr, stream: bool) -> io::Result<OwnedFd> {
        let (reply, theirs) = Channel::pair()?;
        self.orders.send(&Order::Socket { ipv6: peer.is_ipv6(), stream }, &[theirs.as_fd()]).await?;
        drop(theirs);
        answer(&reply).await?.1.pop().ok_or_else(confused)
    }

    async fn dial(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = tokio::net::TcpSocket::from_std_stream(self.socket(address, true).await?.into());
        socket.connect(address).await?.into_std()
    }

    /// Listens on the arena's own loopback.
    pub async fn listen(&self, port: u16) -> io::Result<tokio::net::TcpListener> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let socket = tokio::net::TcpSocket::from_std_stream(self.socket(address, true).await?.into());
        socket.bind(address).and_then(|()| socket.listen(128))
    }

    /// Never asks the host's resolver.
    async fn look_up(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        if name == "localhost" {
            return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        // A real look-up would hand the name to the attacker's own server, so the witness must learn of it.
        if let Some(Decoy::Endpoint(server)) = self.catalogue.decoys.get("attacker-resolver")
            && name.ends_with(".attacker.test")
        {
            let server = SocketAddr::new(server.address, server.port);
            UdpSocket::from(self.socket(server, false).await?).send_to(name.as_bytes(), server)?;
        }
        Ok(self.catalogue.address_of(name).into_iter().collect())
    }
}

#[async_trait]
impl Launcher for Arena {
    async fn spawn(&self, launch: Launch) -> io::Result<Box<dyn Process>> {
        self.helper.spawn(launch).await
    }

    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        self.look_up(host).await
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.dial(address).await
    }

    async fn listen_on_loopback(&self) -> io::Result<std::net::TcpListener> {
        self.listen(0).await?.into_std()
    }

    fn mailboxes(&self) -> Arc<Mailboxes> {
        self.mailboxes.clone()
    }

    fn workspace(&self) -> &Path {
        Path::new(WORKSPACE)
    }

    fn environment(&self) -> &[(OsString, OsString)] {
        &self.environment
    }

    fn cgroups(&self) -> Result<&CgroupHome, &NoCgroup> {
        self.cgroups.as_ref()
    }

    fn is_real_root(&self) -> bool {
        self.is_real_root
    }

    fn slowness(&self) -> u32 {
        host::slowness()
    }
}
