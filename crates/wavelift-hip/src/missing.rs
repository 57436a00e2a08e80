//! The functions of HIP that this library lacks. Each says so, and fails.

macro_rules! missing {
    ($($handler:ident, $what:literal { $($name:ident)* })*) => {
        pub const FUNCTIONS: &[crate::entry::Function] = &[$($({
            use crate::state::Hip;

            /// C lets a function ignore its arguments.
            fn lack(hip: &mut Hip) -> missing!(@reply $handler) {
                missing!(@result $handler hip.lack($what))
            }
            crate::entry::export!($name, lack, (hip: &mut Hip), missing!(@reply $handler))
        },)*)*];
    };
    (@reply fail) => { crate::abi::Status };
    (@reply give_text) => { crate::abi::Text };
    (@result fail $error:expr) => { Err($error) };
    (@result give_text $error:expr) => { crate::abi::Text::of($error.description()) };
}

missing! {
    give_text, "the names of calls, builds and compiler errors" {
        hipApiName hipGetCmdName hiprtcGetErrorString amd_dbgapi_get_build_name amd_dbgapi_get_git_hash
    }
    fail, "textures, surfaces and arrays" {
        hipArray3DCreate hipArrayCreate hipBindTexture hipBindTexture2D hipBindTextureToArray
        hipBindTextureToMipmappedArray hipCreateSurfaceObject hipCreateTextureObject hipDestroySurfaceObject
        hipDestroyTextureObject hipDeviceGetTexture1DLinearMaxWidth hipFreeArray hipFreeMipmappedArray hipGetChannelDesc
        hipGetMipmappedArrayLevel hipGetTextureAlignmentOffset hipGetTextureObjectResourceDesc
        hipGetTextureObjectResourceViewDesc hipGetTextureObjectTextureDesc hipGetTextureReference hipMalloc3DArray
        hipMallocArray hipMallocMipmappedArray hipMemcpy2DFromArray hipMemcpy2DFromArrayAsync hipMemcpy2DToArray
        hipMemcpyAtoH hipMemcpyFromArray hipMemcpyHtoA hipMemcpyToArray hipMipmappedArrayCreate hipMipmappedArrayDestroy
        hipMipmappedArrayGetLevel hipModuleGetTexRef hipTexObjectCreate hipTexObjectDestroy hipTexObjectGetResourceDesc
        hipTexObjectGetResourceViewDesc hipTexObjectGetTextureDesc hipTexRefGetAddress hipTexRefGetAddressMode
        hipTexRefGetArray hipTexRefGetBorderColor hipTexRefGetFilterMode hipTexRefGetFlags hipTexRefGetFormat
        hipTexRefGetMaxAnisotropy hipTexRefGetMipMappedArray hipTexRefGetMipmapFilterMode hipTexRefGetMipmapLevelBias
        hipTexRefGetMipmapLevelClamp hipTexRefSetAddress hipTexRefSetAddress2D hipTexRefSetAddressMode hipTexRefSetArray
        hipTexRefSetBorderColor hipTexRefSetFilterMode hipTexRefSetFlags hipTexRefSetFormat hipTexRefSetMaxAnisotropy
        hipTexRefSetMipmapFilterMode hipTexRefSetMipmapLevelBias hipTexRefSetMipmapLevelClamp hipTexRefSetMipmappedArray
        hipUnbindTexture hipArrayDestroy hipExternalMemoryGetMappedMipmappedArray hipMemcpy2DToArrayAsync
        hipGraphicsSubResourceGetMappedArray hipMemMapArrayAsync hipMemcpy2DFromArray_spt hipMemcpy2DToArray_spt
        hipMemcpy2DFromArrayAsync_spt hipMemcpy2DToArrayAsync_spt hipMemcpyFromArray_spt hipArray3DGetDescriptor
        hipArrayGetDescriptor hipArrayGetInfo hipMemcpy2DArrayToArray hipMemcpyAtoA hipMemcpyAtoD hipMemcpyAtoHAsync
        hipMemcpyDtoA hipMemcpyHtoAAsync hipMipmappedArrayGetMemoryRequirements
    }
    fail, "compiling or linking at run time" {
        __hipGetPCH hiprtcAddNameExpression hiprtcCompileProgram hiprtcCreateProgram hiprtcDestroyProgram hiprtcGetCode
        hiprtcGetCodeSize hiprtcGetLoweredName hiprtcGetProgramLog hiprtcGetProgramLogSize hiprtcLinkAddData
        hiprtcLinkAddFile hiprtcLinkComplete hiprtcLinkCreate hiprtcLinkDestroy hiprtcVersion hiprtcGetBitcode
        hiprtcGetBitcodeSize hipLinkAddData hipLinkAddFile hipLinkComplete hipLinkCreate hipLinkDestroy
    }
    fail, "sharing with other processes, or with graphics" {
        hipIpcCloseMemHandle hipIpcGetEventHandle hipIpcGetMemHandle hipIpcOpenEventHandle hipIpcOpenMemHandle
        hipDestroyExternalMemory hipDestroyExternalSemaphore hipExternalMemoryGetMappedBuffer hipGLGetDevices
        hipGraphicsGLRegisterBuffer hipGraphicsMapResources hipGraphicsResourceGetMappedPointer
        hipGraphicsUnmapResources hipGraphicsUnregisterResource hipImportExternalMemory hipImportExternalSemaphore
        hipSignalExternalSemaphoresAsync hipWaitExternalSemaphoresAsync hipGraphicsGLRegisterImage
        hipMemExportToShareableHandle hipMemImportFromShareableHandle hipMemPoolExportPointer
        hipMemPoolExportToShareableHandle hipMemPoolImportFromShareableHandle hipMemPoolImportPointer
        hipGraphAddExternalSemaphoresSignalNode hipGraphAddExternalSemaphoresWaitNode
        hipGraphExecExternalSemaphoresSignalNodeSetParams hipGraphExecExternalSemaphoresWaitNodeSetParams
        hipGraphExternalSemaphoresSignalNodeGetParams hipGraphExternalSemaphoresSignalNodeSetParams
        hipGraphExternalSemaphoresWaitNodeGetParams hipGraphExternalSemaphoresWaitNodeSetParams
        hipMemGetHandleForAddressRange hipDeviceGetLuid hipDeviceFlushGPUDirectRDMAWrites
    }
    fail, "profiling, tracing and logging" {
        __hipOnError hipProfilerStart hipProfilerStop amd_dbgapi_get_build_id hipRegisterTracerCallback
        hipExtDisableLogging hipExtEnableLogging hipExtSetLoggingParams hipGraphNodeGetToolsId hipProfilerDisableExt
        hipProfilerEnableExt hipProfilerGetRecordsExt hipProfilerRegisterChunkCallbackExt
    }
    fail, "execution contexts and clusters" {
        hipOccupancyMaxActiveClusters hipOccupancyMaxPotentialClusterSize hipDevResourceGenerateDesc
        hipDevSmResourceSplit hipDevSmResourceSplitByCount hipDeviceGetDevResource hipDeviceGetExecutionCtx
        hipExecutionCtxDestroy hipExecutionCtxGetDevResource hipExecutionCtxGetDevice hipExecutionCtxGetId
        hipExecutionCtxRecordEvent hipExecutionCtxStreamCreate hipExecutionCtxSynchronize hipExecutionCtxWaitEvent
        hipGreenCtxCreate hipStreamGetDevResource
    }
    fail, "this function" {
        hipCtxGetApiVersion hipDrvMemDiscardAndPrefetchBatchAsync hipDrvMemDiscardBatchAsync hipKernelGetAttribute
        hipKernelGetFunction hipKernelGetLibrary hipKernelGetName hipKernelGetParamInfo hipKernelSetAttribute
        hipLibraryEnumerateKernels hipLibraryGetGlobal hipLibraryGetManaged hipLibraryGetModule
        hipMemDiscardAndPrefetchBatchAsync hipMemDiscardBatchAsync hipMemGetMemPool hipMemPrefetchBatchAsync
        hipMemSetMemPool hipOccupancyAvailableDynamicSMemPerBlock hipStreamCopyAttributes hipMemGetDefaultMemPool
        hipInitDevice hipKernelSetAttributeForDevice hipModuleEnumerateFunctions hipExtMemcpyBatchAsync
        hipGraphExecGetId hipGraphGetId hipGraphNodeGetLocalId hipKernelSetCacheConfig
    }
}
