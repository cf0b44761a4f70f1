<?xml version="1.0" encoding="UTF-8"?>
<!-- Extensions that other kinds of file share (.bin, .pth, .params, .pb, .ckpt) are left to the magic numbers. -->
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-layoutscope-workspace">
    <comment>layoutscope workspace</comment>
    <sub-class-of type="application/json"/>
    <icon name="layoutscope"/>
    <glob pattern="*.layoutscope"/>
  </mime-type>
  <mime-type type="application/x-numpy-data">
    <comment>NumPy array</comment>
    <magic><match type="string" offset="0" value="\223NUMPY"/></magic>
    <glob pattern="*.npy"/>
  </mime-type>
  <mime-type type="application/x-numpy-archive">
    <comment>NumPy archive</comment>
    <sub-class-of type="application/zip"/>
    <glob pattern="*.npz"/>
  </mime-type>
  <mime-type type="application/x-safetensors">
    <comment>safetensors checkpoint</comment>
    <!-- The high half of the header's length, and the start of its JSON. -->
    <magic priority="30"><match type="string" offset="4" value="\0\0\0\0{&quot;"/></magic>
    <glob pattern="*.safetensors"/>
  </mime-type>
  <mime-type type="application/x-pytorch">
    <comment>PyTorch checkpoint</comment>
    <magic priority="70">
      <match type="string" offset="0" value="PK\003\004"><match type="string" offset="30:286" value="/data.pkl"/></match>
      <match type="string" offset="0" value="\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"/>
    </magic>
    <glob pattern="*.pt"/>
  </mime-type>
  <mime-type type="application/x-onnx">
    <comment>ONNX model</comment>
    <glob pattern="*.onnx"/>
  </mime-type>
  <mime-type type="application/x-tflite">
    <comment>TFLite model</comment>
    <magic><match type="string" offset="4" value="TFL3"/></magic>
    <glob pattern="*.tflite"/>
  </mime-type>
  <mime-type type="application/x-openvino-ir">
    <comment>OpenVINO model</comment>
    <sub-class-of type="application/xml"/>
    <magic priority="60">
      <match type="string" offset="0:64" value="&lt;net "><match type="string" offset="0:512" value="&lt;layers&gt;"/></match>
    </magic>
    <!-- Lighter than that of XML itself, so that it counts only together with the magic. -->
    <glob pattern="*.xml" weight="10"/>
  </mime-type>
  <mime-type type="application/x-ncnn-param">
    <comment>ncnn model</comment>
    <sub-class-of type="text/plain"/>
    <magic><match type="string" offset="0" value="7767517"/></magic>
  </mime-type>
  <mime-type type="application/x-verilog-memory">
    <comment>Verilog memory file</comment>
    <sub-class-of type="text/plain"/>
    <glob pattern="*.memh"/>
    <glob pattern="*.memb"/>
  </mime-type>
  <mime-type type="image/x-yuv-frames">
    <comment>YUV video frames</comment>
    <glob pattern="*.nv12"/>
    <glob pattern="*.nv21"/>
    <glob pattern="*.i420"/>
    <glob pattern="*.yuyv"/>
    <glob pattern="*.yuy2"/>
  </mime-type>
  <mime-type type="application/x-gguf">
    <comment>GGUF model</comment>
    <magic><match type="string" offset="0" value="GGUF"><match type="string" offset="5" value="\0\0\0"/></match></magic>
    <glob pattern="*.gguf"/>
  </mime-type>
  <mime-type type="application/x-keras">
    <comment>Keras model</comment>
    <sub-class-of type="application/zip"/>
    <glob pattern="*.keras"/>
  </mime-type>
  <mime-type type="application/x-tvm-params">
    <comment>TVM parameters</comment>
    <magic><match type="string" offset="0" value="\xb7\x9c\x04\x05\x4f\x8d\xe5\xf7"/></magic>
  </mime-type>
</mime-info>
