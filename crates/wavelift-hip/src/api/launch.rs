//! The many ways to launch a kernel.

use wavelift_inspect::demangle;
use wavelift_target::{Features, Subtarget};

use super::event::hipEventRecord;
use super::function::{largest_workgroup, resident_workgroups, spare_lds};
use crate::abi::*;
use crate::entry::api;
use crate::state::thread::Configuration;
use crate::state::{Command, Hip, Kernel, KernelCall};

/// A list of pointers.
pub type Pointers = Array<Array<u8>>;

#[derive(Clone, Copy)]
pub enum Grid {
    Workgroups(dim3),
    WorkItems(dim3),
}

#[derive(Clone, Copy)]
pub enum Arguments<'a> {
    /// A pointer to each, or else the `extra` list.
    Listed(Pointers, Pointers),
    Packed(&'a [u8]),
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// A stub or a handle.
    pub function: Address,
    pub grid: Grid,
    pub block: dim3,
    pub lds: u64,
    pub arguments: Arguments<'a>,
    pub is_cooperative: bool,
    pub is_multi_device: bool,
}

fn pack(kernel: &Kernel, arguments: Arguments) -> Status<Vec<u8>> {
    let metadata = &kernel.metadata;
    let end = metadata
        .explicit_args()
        .map(|argument| u64::from(argument.offset) + u64::from(argument.size))
        .max()
        .unwrap_or(0);
    require(end <= u64::from(metadata.kernarg_segment_size).min(1 << 24), Error::InvalidImage)?;
    match arguments {
        Arguments::Packed(bytes) => valid(bytes.len() as u64 >= end).map(|()| bytes.to_vec()),
        Arguments::Listed(pointers, extra) if extra.is_null() => {
            let mut bytes = vec![0; end as usize];
            for (argument, index) in metadata.explicit_args().zip(0..) {
                bytes[argument.offset as usize..][..argument.size as usize]
                    .copy_from_slice(&pointers.at(index)?.read(argument.size)?);
            }
            Ok(bytes)
        }
        // CLR takes this one order, and reads every argument whatever the size says.
        Arguments::Listed(pointers, extra) => {
            valid(pointers.is_null() && extra.at(0)?.address() == LAUNCH_PARAM_BUFFER_POINTER)?;
            valid(extra.at(2)?.address() == LAUNCH_PARAM_BUFFER_SIZE)?;
            let size = extra.at(3)?.member::<u32>(0).get()?;
            extra.at(1)?.read(end.max(size.min(metadata.kernarg_segment_size).into()))
        }
    }
}

impl<'a> Request<'a> {
    pub fn new(function: Address, grid: dim3, block: dim3, lds: u64, arguments: Arguments<'a>) -> Self {
        Self {
            function,
            grid: Grid::Workgroups(grid),
            block,
            lds,
            arguments,
            is_cooperative: false,
            is_multi_device: false,
        }
    }

    pub fn command(self, hip: &mut Hip) -> Status<Command> {
        hip.ready()?;
        let (kernel, target) = (hip.kernel_of(self.function)?, hip.target()?);
        // The functions that take a handle have their own code for sizes that are wrong.
        let bad_sizes = if hip.code.functions.has(Handle(self.function)) {
            Error::InvalidValue
        } else {
            Error::InvalidConfiguration
        };
        let units = hip.compute_units();
        let mut refuse = |error, reason: String| {
            let name = demangle(&kernel.metadata.name).unwrap_or_else(|| kernel.metadata.name.clone());
            Err(hip.refuse(error, format_args!("cannot launch {name}: {reason}")))
        };
        let mut workgroup = self.block.sizes();
        let grid = match self.grid {
            Grid::WorkItems(grid) => grid.sizes().map(u64::from),
            Grid::Workgroups(grid) => {
                std::array::from_fn(|axis| u64::from(grid.sizes()[axis]) * u64::from(workgroup[axis]))
            }
        };
        // Libraries launch an empty grid for an empty input, and ignore the error.
        require(!grid.contains(&0) && !workgroup.contains(&0), bad_sizes)?;
        let size = workgroup.map(u128::from).iter().product::<u128>();
        let largest = largest_workgroup(&kernel);
        if size > largest.into() {
            let error = if size > Subtarget::MAX_WORKGROUP_SIZE.into() { bad_sizes } else { Error::LaunchFailure };
            return refuse(error, format!("a workgroup has {size} work-items, and the kernel allows {largest}"));
        }
        let work_items = grid.map(u128::from).iter().product::<u128>();
        if work_items > u32::MAX.into() {
            return refuse(
                Error::InvalidConfiguration,
                format!("the grid has {work_items} work-items, and the limit is {}", u32::MAX),
            );
        }
        let grid = grid.map(|size| size as u32);
        (0..3).for_each(|axis| workgroup[axis] = workgroup[axis].min(grid[axis]));
        if kernel.metadata.uniform_work_group_size == Some(1) && (0..3).any(|axis| grid[axis] % workgroup[axis] != 0) {
            return refuse(
                Error::InvalidValue,
                format!("the grid {grid:?} is not a multiple of the workgroup {workgroup:?}"),
            );
        }
        // These processors give a wave its workgroup's y and z in 16 bits each.
        let is_too_tall = (1..3).any(|axis| grid[axis].div_ceil(workgroup[axis]) > 1 << 16);
        if is_too_tall && target.processor.has(Features::ARCHITECTED_SGPRS) {
            return refuse(bad_sizes, format!("{} allows at most 65536 workgroups in y and in z", target.processor));
        }
        let spare = spare_lds(target, &kernel);
        if self.lds > spare.into() {
            let error = if self.is_cooperative { Error::CooperativeLaunchTooLarge } else { Error::InvalidValue };
            return refuse(
                error,
                format!("it asks for {} bytes of dynamic LDS, and there is room for {spare}", self.lds),
            );
        }
        if self.is_cooperative {
            let (count, room) =
                (work_items / size, resident_workgroups(target, &kernel, size as u32, self.lds) * units);
            if count > room.into() {
                let reason = format!("it has {count} workgroups, and the device's {units} compute units hold {room}");
                return refuse(Error::CooperativeLaunchTooLarge, reason);
            }
        }
        let Self { function: given_as, is_cooperative, is_multi_device, .. } = self;
        let (lds, arguments) = (self.lds as u32, pack(&kernel, self.arguments)?);
        Ok(Command::Kernel(Box::new(KernelCall {
            kernel,
            given_as,
            grid,
            workgroup,
            lds,
            arguments,
            is_cooperative,
            is_multi_device,
        })))
    }

    fn submit(self, hip: &mut Hip, stream: Handle) -> Status {
        self.submit_between(hip, stream, Handle::NULL, Handle::NULL)
    }

    /// With the events, where they are not null, recorded on either side.
    fn submit_between(self, hip: &mut Hip, stream: Handle, start: Handle, stop: Handle) -> Status {
        let record =
            |hip: &mut Hip, event| if event == Handle::NULL { Ok(()) } else { hipEventRecord(hip, event, stream) };
        valid([start, stop].into_iter().all(|event| event == Handle::NULL || hip.events.has(event)))?;
        let command = self.command(hip)?;
        record(hip, start)?;
        hip.submit(stream, command)?;
        if hip.fault.is_none() { record(hip, stop) } else { Ok(()) }
    }

    fn with_attributes(mut self, hip: &mut Hip, attributes: Vec<hipLaunchAttribute>) -> Status<Self> {
        for hipLaunchAttribute { id, val } in attributes {
            match id {
                hipLaunchAttributeCooperative => self.is_cooperative = val[0] as u32 != 0,
                // 0 is the attribute that is to be ignored, and the others are hints.
                0 | hipLaunchAttributeAccessPolicyWindow | hipLaunchAttributeSynchronizationPolicy => {}
                hipLaunchAttributePriority..=hipLaunchAttributeMemSyncDomain => {}
                _ => return Err(hip.lack(&format!("the launch attribute {id}"))),
            }
        }
        Ok(self)
    }
}

fn listed(pointers: Pointers) -> Arguments<'static> {
    Arguments::Listed(pointers, Zero::ZERO)
}

fn handle(hip: &Hip, function: Handle) -> Status<Address> {
    hip.code.functions.get(function).map(|_| function.0)
}

/// There is one device, so the list has one launch.
fn only_launch<T: Copy>(launches: Array<T>, count: u32, flags: u32) -> Status<T> {
    valid(count == 1 && flags <= hipCooperativeLaunchMultiDeviceNoPreSync | hipCooperativeLaunchMultiDeviceNoPostSync)?;
    launches.get()
}

fn pop_configuration(hip: &mut Hip) -> Status<Configuration> {
    hip.thread().configurations.pop().ok_or(Error::MissingConfiguration)
}

api!(
    #[also(hipConfigureCall)]
    fn __hipPushCallConfiguration(hip: &mut Hip, grid: dim3, block: dim3, lds: u64, stream: Handle) -> Status {
        hip.thread().configurations.push(Configuration { grid, block, lds, stream, arguments: Vec::new() });
        Ok(())
    }

    fn __hipPopCallConfiguration(
        hip: &mut Hip,
        grid: Out<dim3>,
        block: Out<dim3>,
        lds: Out<u64>,
        stream: Out<Handle>,
    ) -> Status {
        let popped = pop_configuration(hip)?;
        grid.set(popped.grid).and(block.set(popped.block)).and(lds.set(popped.lds)).and(stream.set(popped.stream))
    }

    fn hipSetupArgument(hip: &mut Hip, argument: Array<u8>, size: u64, offset: u64) -> Status {
        valid(offset.saturating_add(size) <= 1 << 24)?;
        let arguments = &mut hip.thread().configurations.last_mut().ok_or(Error::MissingConfiguration)?.arguments;
        arguments.resize(arguments.len().max((offset + size) as usize), 0);
        argument.read(size).map(|bytes| arguments[offset as usize..][..bytes.len()].copy_from_slice(&bytes))
    }

    fn hipLaunchByPtr(hip: &mut Hip, function: Address) -> Status {
        let Configuration { grid, block, lds, stream, arguments } = pop_configuration(hip)?;
        Request::new(function, grid, block, lds, Arguments::Packed(&arguments)).submit(hip, stream)
    }

    #[also(hipLaunchKernel_spt)]
    fn hipLaunchKernel(
        hip: &mut Hip,
        function: Address,
        grid: dim3,
        block: dim3,
        arguments: Pointers,
        lds: u64,
        stream: Handle,
    ) -> Status {
        Request::new(function, grid, block, lds, listed(arguments)).submit(hip, stream)
    }

    /// The flag that follows lets the kernel start early, which it need not.
    fn hipExtLaunchKernel(
        hip: &mut Hip,
        function: Address,
        grid: dim3,
        block: dim3,
        arguments: Pointers,
        lds: u64,
        stream: Handle,
        start: Handle,
        stop: Handle,
    ) -> Status {
        Request::new(function, grid, block, lds, listed(arguments)).submit_between(hip, stream, start, stop)
    }

    #[also(hipLaunchCooperativeKernel_spt)]
    fn hipLaunchCooperativeKernel(
        hip: &mut Hip,
        function: Address,
        grid: dim3,
        block: dim3,
        arguments: Pointers,
        lds: u32,
        stream: Handle,
    ) -> Status {
        Request { is_cooperative: true, ..Request::new(function, grid, block, lds.into(), listed(arguments)) }
            .submit(hip, stream)
    }

    fn hipLaunchCooperativeKernelMultiDevice(
        hip: &mut Hip,
        launches: Array<hipLaunchParams>,
        count: u32,
        flags: u32,
    ) -> Status {
        let hipLaunchParams { func, gridDim, blockDim, args, sharedMem, stream } = only_launch(launches, count, flags)?;
        require(stream != Handle::NULL, Error::InvalidHandle)?;
        let request = Request::new(func, gridDim, blockDim, sharedMem, listed(args));
        Request { is_cooperative: true, is_multi_device: true, ..request }.submit(hip, stream)
    }

    fn hipExtLaunchMultiKernelMultiDevice(
        hip: &mut Hip,
        launches: Array<hipLaunchParams>,
        count: u32,
        flags: u32,
    ) -> Status {
        let hipLaunchParams { func, gridDim, blockDim, args, sharedMem, stream } = only_launch(launches, count, flags)?;
        hipLaunchKernel(hip, func, gridDim, blockDim, args, sharedMem, stream)
    }

    fn hipLaunchKernelExC(
        hip: &mut Hip,
        configuration: In<hipLaunchConfig_t>,
        function: Address,
        arguments: Pointers,
    ) -> Status {
        let hipLaunchConfig_t { gridDim, blockDim, dynamicSmemBytes, stream, attrs, numAttrs } = configuration.get()?;
        let request = Request::new(function, gridDim, blockDim, dynamicSmemBytes, listed(arguments));
        request.with_attributes(hip, attrs.read(numAttrs)?)?.submit(hip, stream)
    }

    fn hipModuleLaunchKernel(
        hip: &mut Hip,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        x: u32,
        y: u32,
        z: u32,
        lds: u32,
        stream: Handle,
        arguments: Pointers,
        extra: Pointers,
    ) -> Status {
        let (grid, arguments) = (dim3::of([grid_x, grid_y, grid_z]), Arguments::Listed(arguments, extra));
        Request::new(handle(hip, function)?, grid, dim3 { x, y, z }, lds.into(), arguments).submit(hip, stream)
    }

    /// Its grid counts work-items. Before HIP 6 it had only C++ names.
    #[also(
        hipHccModuleLaunchKernel,
        _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j,
        _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_
    )]
    fn hipExtModuleLaunchKernel(
        hip: &mut Hip,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        x: u32,
        y: u32,
        z: u32,
        lds: u64,
        stream: Handle,
        arguments: Pointers,
        extra: Pointers,
        start: Handle,
        stop: Handle,
    ) -> Status {
        let (grid, arguments) = (dim3::of([grid_x, grid_y, grid_z]), Arguments::Listed(arguments, extra));
        let request = Request::new(handle(hip, function)?, grid, dim3 { x, y, z }, lds, arguments);
        Request { grid: Grid::WorkItems(grid), ..request }.submit_between(hip, stream, start, stop)
    }

    fn hipModuleLaunchCooperativeKernel(
        hip: &mut Hip,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        x: u32,
        y: u32,
        z: u32,
        lds: u32,
        stream: Handle,
        arguments: Pointers,
    ) -> Status {
        let (function, grid) = (handle(hip, function)?, dim3::of([grid_x, grid_y, grid_z]));
        hipLaunchCooperativeKernel(hip, function, grid, dim3 { x, y, z }, arguments, lds, stream)
    }

    fn hipModuleLaunchCooperativeKernelMultiDevice(
        hip: &mut Hip,
        launches: Array<hipFunctionLaunchParams>,
        count: u32,
        flags: u32,
    ) -> Status {
        let launch = only_launch(launches, count, flags)?;
        require(launch.hStream != Handle::NULL, Error::InvalidHandle)?;
        let grid = dim3::of([launch.gridDimX, launch.gridDimY, launch.gridDimZ]);
        let block = dim3::of([launch.blockDimX, launch.blockDimY, launch.blockDimZ]);
        let request = Request::new(
            handle(hip, launch.function)?,
            grid,
            block,
            launch.sharedMemBytes.into(),
            listed(launch.kernelParams),
        );
        Request { is_cooperative: true, is_multi_device: true, ..request }.submit(hip, launch.hStream)
    }

    fn hipDrvLaunchKernelEx(
        hip: &mut Hip,
        configuration: In<HIP_LAUNCH_CONFIG>,
        function: Handle,
        arguments: Pointers,
        extra: Pointers,
    ) -> Status {
        let launch = configuration.get()?;
        let grid = dim3::of([launch.gridDimX, launch.gridDimY, launch.gridDimZ]);
        let block = dim3::of([launch.blockDimX, launch.blockDimY, launch.blockDimZ]);
        let request = Request::new(
            handle(hip, function)?,
            grid,
            block,
            launch.sharedMemBytes.into(),
            Arguments::Listed(arguments, extra),
        );
        request.with_attributes(hip, launch.attrs.read(launch.numAttrs)?)?.submit(hip, launch.hStream)
    }
);
