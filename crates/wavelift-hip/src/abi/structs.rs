//! The structs that functions take and fill.

use super::{Address, Array, Handle, HostFunction};

structs! {
    layouts_of_6;
    dim3 {
        x: u32,
        y: u32,
        z: u32,
    }
    hipExtent {
        width: u64,
        height: u64,
        depth: u64,
    }
    hipPos {
        x: u64,
        y: u64,
        z: u64,
    }
    hipPitchedPtr {
        ptr: Address,
        pitch: u64,
        xsize: u64,
        ysize: u64,
    }
    hipChannelFormatDesc {
        x: i32,
        y: i32,
        z: i32,
        w: i32,
        f: i32,
    }
    hipMemcpy3DParms {
        srcArray: Handle,
        srcPos: hipPos,
        srcPtr: hipPitchedPtr,
        dstArray: Handle,
        dstPos: hipPos,
        dstPtr: hipPitchedPtr,
        extent: hipExtent,
        kind: u32,
    }
    hip_Memcpy2D {
        srcXInBytes: u64,
        srcY: u64,
        srcMemoryType: u32,
        srcHost: Address,
        srcDevice: Address,
        srcArray: Handle,
        srcPitch: u64,
        dstXInBytes: u64,
        dstY: u64,
        dstMemoryType: u32,
        dstHost: Address,
        dstDevice: Address,
        dstArray: Handle,
        dstPitch: u64,
        WidthInBytes: u64,
        Height: u64,
    }
    HIP_MEMCPY3D {
        srcXInBytes: u64,
        srcY: u64,
        srcZ: u64,
        srcLOD: u64,
        srcMemoryType: u32,
        srcHost: Address,
        srcDevice: Address,
        srcArray: Handle,
        srcPitch: u64,
        srcHeight: u64,
        dstXInBytes: u64,
        dstY: u64,
        dstZ: u64,
        dstLOD: u64,
        dstMemoryType: u32,
        dstHost: Address,
        dstDevice: Address,
        dstArray: Handle,
        dstPitch: u64,
        dstHeight: u64,
        WidthInBytes: u64,
        Height: u64,
        Depth: u64,
    }
    hipPointerAttribute_t {
        r#type: u32,
        device: i32,
        devicePointer: Address,
        hostPointer: Address,
        isManaged: i32,
        allocationFlags: u32,
    }
    hipFuncAttributes {
        binaryVersion: i32,
        cacheModeCA: i32,
        constSizeBytes: u64,
        localSizeBytes: u64,
        maxDynamicSharedSizeBytes: i32,
        maxThreadsPerBlock: i32,
        numRegs: i32,
        preferredShmemCarveout: i32,
        ptxVersion: i32,
        sharedSizeBytes: u64,
    }
    hipLaunchParams {
        func: Address,
        gridDim: dim3,
        blockDim: dim3,
        args: Array<Array<u8>>,
        sharedMem: u64,
        stream: Handle,
    }
    hipFunctionLaunchParams {
        function: Handle,
        gridDimX: u32,
        gridDimY: u32,
        gridDimZ: u32,
        blockDimX: u32,
        blockDimY: u32,
        blockDimZ: u32,
        sharedMemBytes: u32,
        hStream: Handle,
        kernelParams: Array<Array<u8>>,
    }
    hipMemLocation {
        r#type: u32,
        id: i32,
    }
    hipMemAccessDesc {
        location: hipMemLocation,
        flags: u32,
    }
    hipMemPoolProps {
        allocType: u32,
        handleTypes: u32,
        location: hipMemLocation,
        win32SecurityAttributes: Address,
        maxSize: u64,
        reserved: [u8; 56],
    }
    hipMemAllocationProp {
        r#type: u32,
        requestedHandleType: u32,
        location: hipMemLocation,
        win32HandleMetaData: Address,
        allocFlags: [u16; 2],
    }
    hipStreamMemOpWaitValueParams_t {
        operation: u32,
        address: Address,
        value64: u64,
        flags: u32,
        alias: Address,
    }
    hipStreamBatchMemOpParams {
        waitValue: hipStreamMemOpWaitValueParams_t,
        _padding: u64,
    }
    hipBatchMemOpNodeParams {
        ctx: Handle,
        count: u32,
        paramArray: Array<hipStreamBatchMemOpParams>,
        flags: u32,
    }
    hipHostNodeParams {
        r#fn: HostFunction,
        userData: Address,
    }
    hipKernelNodeParams {
        blockDim: dim3,
        extra: Array<Array<u8>>,
        func: Address,
        gridDim: dim3,
        kernelParams: Array<Array<u8>>,
        sharedMemBytes: u32,
    }
    hipMemsetParams {
        dst: Address,
        elementSize: u32,
        height: u64,
        pitch: u64,
        value: u32,
        width: u64,
    }
    hipMemAllocNodeParams {
        poolProps: hipMemPoolProps,
        accessDescs: Array<hipMemAccessDesc>,
        accessDescCount: u64,
        bytesize: u64,
        dptr: Address,
    }
    hipMemcpyNodeParams {
        flags: i32,
        reserved: [i32; 3],
        copyParams: hipMemcpy3DParms,
    }
    hipGraphNodeParams {
        r#type: u32,
        reserved0: [i32; 3],
        reserved1: [u64; 29],
        reserved2: u64,
    }
    hipAccessPolicyWindow {
        base_ptr: Address,
        hitProp: u32,
        hitRatio: u32,
        missProp: u32,
        num_bytes: u64,
    }
    hipGraphInstantiateParams {
        errNode_out: Handle,
        flags: u64,
        result_out: u32,
        uploadStream: Handle,
    }
}

structs! {
    layouts_of_6_alone;
    HIP_MEMSET_NODE_PARAMS {
        dst: Address,
        pitch: u64,
        value: u32,
        elementSize: u32,
        width: u64,
        height: u64,
    }
}

structs! {
    layouts_of_7;
    hipLaunchAttribute {
        id: u32,
        val: [u64; 8],
    }
    hipLaunchConfig_t {
        gridDim: dim3,
        blockDim: dim3,
        dynamicSmemBytes: u64,
        stream: Handle,
        attrs: Array<hipLaunchAttribute>,
        numAttrs: u32,
    }
    HIP_LAUNCH_CONFIG {
        gridDimX: u32,
        gridDimY: u32,
        gridDimZ: u32,
        blockDimX: u32,
        blockDimY: u32,
        blockDimZ: u32,
        sharedMemBytes: u32,
        hStream: Handle,
        attrs: Array<hipLaunchAttribute>,
        numAttrs: u32,
    }
    hipMemcpyAttributes {
        srcAccessOrder: u32,
        srcLocHint: hipMemLocation,
        dstLocHint: hipMemLocation,
        flags: u32,
    }
    hipMemcpy3DOperand {
        r#type: u32,
        _pointer: Address,
        _row_length: u64,
        _layer_height: u64,
        _hint: hipMemLocation,
    }
    hipMemcpy3DBatchOp {
        src: hipMemcpy3DOperand,
        dst: hipMemcpy3DOperand,
        extent: hipExtent,
        srcAccessOrder: u32,
        flags: u32,
    }
    hipMemcpy3DPeerParms {
        srcArray: Handle,
        srcPos: hipPos,
        srcPtr: hipPitchedPtr,
        srcDevice: i32,
        dstArray: Handle,
        dstPos: hipPos,
        dstPtr: hipPitchedPtr,
        dstDevice: i32,
        extent: hipExtent,
    }
}

impl dim3 {
    pub fn sizes(self) -> [u32; 3] {
        [self.x, self.y, self.z]
    }

    pub fn of([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}
