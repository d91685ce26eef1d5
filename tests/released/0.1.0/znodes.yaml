- cversion: 1
  czxid: 1006
  data: ''
  ephemeralOwner: 0
  numChildren: 1
  path: /zoocrat
  pzxid: 1007
- cversion: 1
  czxid: 1007
  data: ''
  ephemeralOwner: 0
  numChildren: 1
  path: /zoocrat/shop-25568_zoocrat_7a764bf3-b549-4eea-b6da-cdbb02aab70b_default
  pzxid: 1008
- cversion: 0
  czxid: 1008
  data: ''
  ephemeralOwner: 72057726917804033
  numChildren: 0
  path: /zoocrat/shop-25568_zoocrat_7a764bf3-b549-4eea-b6da-cdbb02aab70b_default/writer-e28f705b499541a5b09ecf953e905b9c-0000000000
  pzxid: 1008
- cversion: 4
  czxid: 1012
  data: ''
  ephemeralOwner: 0
  numChildren: 4
  path: /shop-25568
  pzxid: 1032
- cversion: 1
  czxid: 1013
  data: ''
  ephemeralOwner: 0
  numChildren: 1
  path: /shop-25568/{namespace}
  pzxid: 1014
- cversion: 6
  czxid: 1014
  data: ''
  ephemeralOwner: 0
  numChildren: 4
  path: /shop-25568/{namespace}/web
  pzxid: 1019
- cversion: 0
  czxid: 1015
  data: web-1
  ephemeralOwner: 72057726917804033
  numChildren: 0
  path: /shop-25568/{namespace}/web/_c_6ec4e6bf-33d4-34bd-6342-bf0c09a8a55c-latch-0000000001
  pzxid: 1015
- cversion: 0
  czxid: 1015
  data: web-2
  ephemeralOwner: 72057726917804033
  numChildren: 0
  path: /shop-25568/{namespace}/web/_c_6ec4e6bf-33d4-34bd-b156-15783c98c969-latch-0000000002
  pzxid: 1015
- cversion: 0
  czxid: 1018
  data: java
  ephemeralOwner: 72057726917804034
  numChildren: 0
  path: /shop-25568/{namespace}/web/_c_696954f6-1376-4aa3-a431-998bed2e86d4-latch-0000000003
  pzxid: 1018
- cversion: 0
  czxid: 1019
  data: web-0
  ephemeralOwner: 72057726917804033
  numChildren: 0
  path: /shop-25568/{namespace}/web/_c_6ec4e6bf-33d4-34bd-e2bc-2ceb5809fa9b-latch-0000000004
  pzxid: 1019
- cversion: 5
  czxid: 1021
  data: ''
  ephemeralOwner: 0
  numChildren: 3
  path: /shop-25568/resting
  pzxid: 1024
- cversion: 0
  czxid: 1022
  data: web-1
  ephemeralOwner: 72057726917804033
  numChildren: 0
  path: /shop-25568/resting/_c_a6ed2304-bff4-cdc7-6342-bf0c09a8a55c-lock-0000000001
  pzxid: 1022
- cversion: 0
  czxid: 1022
  data: web-2
  ephemeralOwner: 72057726917804033
  numChildren: 0
  path: /shop-25568/resting/_c_a6ed2304-bff4-cdc7-b156-15783c98c969-lock-0000000002
  pzxid: 1022
- cversion: 0
  czxid: 1024
  data: web-0
  ephemeralOwner: 72057726917804033
  numChildren: 0
  path: /shop-25568/resting/_c_a6ed2304-bff4-cdc7-e2bc-2ceb5809fa9b-lock-0000000003
  pzxid: 1024
- cversion: 4
  czxid: 1026
  data: ''
  ephemeralOwner: 0
  numChildren: 2
  path: /shop-25568/once
  pzxid: 1029
- cversion: 0
  czxid: 1027
  data: web-1
  ephemeralOwner: 72057726917804033
  numChildren: 0
  path: /shop-25568/once/_c_d8750665-2d8d-9328-6342-bf0c09a8a55c-lock-0000000001
  pzxid: 1027
- cversion: 0
  czxid: 1027
  data: web-2
  ephemeralOwner: 72057726917804033
  numChildren: 0
  path: /shop-25568/once/_c_d8750665-2d8d-9328-b156-15783c98c969-lock-0000000002
  pzxid: 1027
- cversion: 4
  czxid: 1032
  data: ''
  ephemeralOwner: 0
  numChildren: 2
  path: /shop-25568/observed
  pzxid: 1038
- cversion: 0
  czxid: 1035
  data: web-2
  ephemeralOwner: 72057726917804036
  numChildren: 0
  path: /shop-25568/observed/_c_944a93b9-fc1c-4b51-919c-8dfbe79d7f9c-latch-0000000001
  pzxid: 1035
- cversion: 0
  czxid: 1037
  data: web-0
  ephemeralOwner: 72057726917804037
  numChildren: 0
  path: /shop-25568/observed/_c_3bacd274-f0f1-4c9b-bbc6-07f22d3749e9-latch-0000000002
  pzxid: 1037
